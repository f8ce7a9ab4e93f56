"""The brokers in a comparison, and the load generator that speaks to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import cargo
from tools.cache import TOOLS
from tools.freshmq import Freshmq
from tools.peers import PEERS, Peer

#: freshmq on its default driver, for which the targets are set, and an identical second one.
MAIN = "freshmq"
CONTROL = "control"
FRESHMQ_ARGUMENTS: Mapping[str, Sequence[str]] = {MAIN: [], CONTROL: [], "epoll": ["--io", "epoll"]}
NAMES = [*FRESHMQ_ARGUMENTS, *PEERS]


@dataclass(frozen=True)
class Contender:
    name: str
    broker: Peer
    #: The same broker for runs with stalled subscribers, or None if it sits them out.
    keyed: Peer | None
    generator: Sequence[str]
    needs_warming: bool = False

    @property
    def is_freshmq(self) -> bool:
        return isinstance(self.broker, Freshmq)


def line_up(
    names: Sequence[str],
    variants: Mapping[str, Sequence[str]],
    binary: Path,
    keyed_config: str,
    load_arguments: Sequence[str],
) -> list[Contender]:
    """`variants` names further freshmq contenders, each with its arguments for `serve`."""
    bench = [str(binary.resolve()), "bench", *load_arguments]
    arguments = {**FRESHMQ_ARGUMENTS, **variants}

    def contender(name: str) -> Contender:
        if name in arguments:
            serve = ["--shards", "1", *arguments[name]]
            keyed = Freshmq(binary, serve, keyed_config)
            return Contender(name, Freshmq(binary, serve), keyed, bench)
        if name == "nats":
            nats_load = cargo.build(TOOLS / "nats-load", release=True)
            return Contender(name, PEERS[name], PEERS[name], [str(nats_load), *load_arguments])
        return Contender(name, PEERS[name], None, bench, needs_warming=True)

    return sorted(map(contender, [*names, *variants]), key=lambda each: not each.is_freshmq)
