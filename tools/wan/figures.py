"""From what the load and the proxies saw, to the figures of a run."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from tools.wan.body import Tap
from tools.wan.load import Offer, Trace
from tools.wan.rows import SETTLING_SECONDS, Row

#: Between the points of `Run.series`.
STEP_SECONDS = 0.1


@dataclass(frozen=True)
class Run:
    #: Live deliveries a second, and those over what the narrowest link can carry.
    live_rate: float
    share: float
    #: On the narrowest link: the bytes of a message, and how much of its rate was used.
    message_bytes: float
    busy: float
    #: Of the messages that crossed the first link, the share that reached the consumer alive.
    useful: float
    #: The end of the first second whose share was the row's target, or infinity.
    reached_at: float
    #: At each step from the start: the live deliveries of the second before.
    series: list[int]
    #: Why the run does not count.
    fault: str | None = None


def figures(row: Row, offer: Offer, trace: Trace, taps: Sequence[Tap]) -> Run:
    begin, end = 0 if row.has_spike else SETTLING_SECONDS, offer.seconds
    live = trace.live(offer.ttl)
    times = [at for at, _ in live]

    def count(after: float, until: float) -> int:
        return bisect_right(times, until) - bisect_right(times, after)

    carried, crossed = taps[-1].between(trace.start + begin, trace.start + end)
    message_bytes = carried / len(crossed) if crossed else math.inf
    capacity = row.hops[-1].rate / message_bytes
    live_rate = count(begin, end) / (end - begin)
    steps = [step * STEP_SECONDS for step in range(round(end / STEP_SECONDS) + 1)]
    series = [count(at - 1, at) for at in steps]
    enough = max(1, (row.share_min or math.inf) * capacity) if crossed else math.inf
    # What crossed later than this may still have been on its way at the end.
    _, first = taps[0].between(trace.start + begin, trace.start + end - offer.ttl)
    alive = {number for _, number in live}
    return Run(
        live_rate=live_rate,
        share=live_rate / capacity if crossed else 0,
        message_bytes=message_bytes,
        busy=carried / (end - begin) / row.hops[-1].rate,
        useful=len(alive.intersection(first)) / len(first) if first else 0,
        reached_at=next((at for at, n in zip(steps, series, strict=True) if n >= enough), math.inf),
        series=series,
        fault=trace.fault(offer),
    )
