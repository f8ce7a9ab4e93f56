"""A freshmq whose wall clock is wrong, by Debian's libfaketime."""

from dataclasses import replace

from tools import debian
from tools.interop.checks import HOUR_MS, now_ms
from tools.interop.client import Client, Message, start_agent
from tools.server import Launch, Server, ServerError

#: The queue of `verify`, and with it every other, counts a time to live from arrival.
CONFIG = '[[queue]]\nmatch = ">"\nttl-clock = "broker"\n'
TOLERANCE_SECONDS = 10


def shifted(launch: Launch, seconds: int) -> Launch:
    (library,) = debian.unpacked("libfaketime").glob("usr/lib/*/faketime/libfaketimeMT.so.1")
    settings = [f"LD_PRELOAD={library}", f"FAKETIME={seconds:+}", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    return replace(launch, command=["env", *settings, *launch.command])


def verify(broker: Server, seconds: int) -> None:
    """Read the broker's clock from the expiry that it gives a message."""
    with start_agent("proton") as agent, Client(agent, broker.port) as client:
        consumer = client.subscribe(f"queue://clock.{broker.port}")
        client.send(consumer.address, Message("when", ttl_ms=HOUR_MS, expiry_ms=now_ms() + HOUR_MS))
        ahead = (consumer.receive().expiry_ms - HOUR_MS - now_ms()) / 1000
    if abs(ahead - seconds) > TOLERANCE_SECONDS:
        raise ServerError(f"the broker's clock is {ahead:.0f} s ahead, not {seconds} s")
