"""The rows of the experiment, and their targets."""

from dataclasses import dataclass
from typing import Literal

from tools.wan.body import BODY_BYTES
from tools.wan.lane import Shape

LINK = Shape(rate=400_000, delay=0.15)
TTL_SECONDS = 2.0
#: Messages a second. Their bodies alone are three times what the link carries.
OFFERED = 3 * LINK.rate / BODY_BYTES
#: A share leaves out this much of the start, in which even the oldest message has time to spare.
SETTLING_SECONDS = 4.0
HOUR = 3600
STATIC = "300ms"


@dataclass(frozen=True)
class Row:
    title: str
    broker: Literal["freshmq", "activemq"] = "freshmq"
    threshold: str = "adaptive"
    address: str = "queue://wan"
    #: The links, from the near broker on. The last is the narrowest.
    hops: tuple[Shape, ...] = (LINK,)
    #: From the far broker to the near.
    is_backwards: bool = False
    #: The delay is tripled for the middle third of a run of twice the length, which counts whole.
    has_spike: bool = False
    #: Seconds by which each broker's clock is ahead of the load's.
    clocks: tuple[int, ...] = ()
    share_min: float | None = None
    #: Seconds from the start of the load, by which one second must have had `share_min`.
    reached_by: float | None = None
    #: The row whose share it must match.
    same_as: str | None = None


ROWS = {
    "activemq": Row("ActiveMQ", broker="activemq"),
    "zero": Row("threshold 0", threshold="0s"),
    "static": Row(f"{STATIC}, near to far", threshold=STATIC, share_min=0.9),
    "static-back": Row(
        f"{STATIC}, far to near", threshold=STATIC, is_backwards=True, share_min=0.9
    ),
    "adaptive": Row("adaptive", share_min=0.9, reached_by=4),
    "topic": Row("adaptive, a topic", address="topic://wan", share_min=0.9, reached_by=4),
    "spike": Row("adaptive, the delay tripled for a while", has_spike=True, share_min=0.85),
    "two-hops": Row(
        "adaptive, a second hop half as wide",
        hops=(LINK, Shape(LINK.rate / 2, LINK.delay)),
        share_min=0.85,
    ),
    "far-ahead": Row(
        "adaptive, the far clock an hour ahead", clocks=(0, HOUR), share_min=0.9, same_as="adaptive"
    ),
    "near-ahead": Row(
        "adaptive, the near clock an hour ahead",
        clocks=(HOUR, 0),
        share_min=0.9,
        same_as="adaptive",
    ),
}
