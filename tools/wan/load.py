"""What the load is told, and what it saw. Times are seconds of the host's monotonic clock."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from tools.interop.client import DEBIAN_PYTHON

#: The load has kept up if 99 messages in 100 left within this of their turn.
LATE_SECONDS = 0.05


class LoadError(Exception):
    """The load gave no result. It has said why on standard error."""


@dataclass(frozen=True)
class Offer:
    #: The URLs of the producer's broker and of the consumer's.
    into: str
    out: str
    address: str
    rate: float
    seconds: float
    ttl: float


@dataclass
class Trace:
    start: float
    #: Since the start, by each message's number.
    sent: list[float] = field(default_factory=list)
    #: Since the start, with the message's number.
    received: list[tuple[float, int]] = field(default_factory=list)
    unconfirmed: int = 0

    def live(self, ttl: float) -> list[tuple[float, int]]:
        return [(at, number) for at, number in self.received if at - self.sent[number] <= ttl]

    def fault(self, offer: Offer) -> str | None:
        """Return why the run does not count, if so. One loop both sends and receives."""
        late = sum(at - turn / offer.rate > LATE_SECONDS for turn, at in enumerate(self.sent))
        if late > len(self.sent) / 100 or len(self.sent) < round(offer.rate * offer.seconds):
            return "the load did not keep up"
        if self.unconfirmed:
            return "the broker did not accept every message"
        if len({number for _, number in self.received}) < len(self.received):
            return "a message arrived twice"
        return None


def run(offer: Offer, meanwhile: Callable[[float], object] = lambda _: None) -> Trace:
    """`meanwhile` is called with the time at which the load starts, shortly before that."""
    command = [*DEBIAN_PYTHON, "-m", "tools.wan.proton_load", json.dumps(asdict(offer))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            if start := process.stdout.readline():
                meanwhile(float(start))
            if result := process.stdout.readline():
                return Trace(**json.loads(result))
        finally:
            process.kill()
    raise LoadError("the load failed")
