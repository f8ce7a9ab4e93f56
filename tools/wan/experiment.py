"""One run of one row."""

import time
from dataclasses import replace
from pathlib import Path

from tools.wan import load
from tools.wan.body import Tap
from tools.wan.figures import Run, figures
from tools.wan.load import Offer
from tools.wan.network import network
from tools.wan.proxy import Proxy
from tools.wan.rows import LINK, OFFERED, TTL_SECONDS, Row

#: Of load that stays on a JVM, before any crosses.
JVM_WARMUP_SECONDS = 5
#: The proxy has kept up if 99 slices in 100 arrived within this of their schedule.
PROXY_LATE_MS = 20


def measure(row: Row, binary: Path, seconds: float) -> Run:
    seconds *= 2 if row.has_spike else 1
    with network(row, binary) as (brokers, proxies):
        into, *_, out = reversed(brokers) if row.is_backwards else brokers
        offer = Offer(into.url, out.url, row.address, OFFERED, seconds, TTL_SECONDS)
        if row.broker == "activemq":
            for broker in brokers:
                local = replace(offer, into=broker.url, out=broker.url, seconds=JVM_WARMUP_SECONDS)
                load.run(replace(local, address=f"queue://warmup.{broker.port}"))
        directions = [proxy.back if row.is_backwards else proxy.out for proxy in proxies]
        taps = [Tap() for _ in directions]

        def meanwhile(start: float) -> None:
            for direction, tap in zip(directions, taps, strict=True):
                direction.tap = tap
                direction.lateness.clear()
            if row.has_spike:
                _spike(proxies[0], start, seconds)

        trace = load.run(offer, meanwhile)
        lateness = [ms for direction in directions for ms in direction.lateness.copy().elements()]
    run = figures(row, offer, trace, taps)
    if sum(ms >= PROXY_LATE_MS for ms in lateness) > len(lateness) / 100:
        return replace(run, fault=run.fault or "the proxy did not keep up")
    return run


def _spike(proxy: Proxy, start: float, seconds: float) -> None:
    for thirds, delay in [(1, 3 * LINK.delay), (2, LINK.delay)]:
        time.sleep(max(0, start + thirds * seconds / 3 - time.monotonic()))
        proxy.set_delay(delay)
