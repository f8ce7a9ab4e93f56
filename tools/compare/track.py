"""Gives brokers the measured CPU, one at a time."""

import signal
from contextlib import ExitStack
from typing import Self

from tools.compare import load, usage
from tools.compare.contenders import Contender
from tools.compare.load import Load
from tools.compare.results import Outcome, Status
from tools.peers import Peer
from tools.server import Server, free_port

#: A JVM is several times slower in its first seconds of each of these.
WARMING_LOADS = [Load(10), Load(100), Load(1), Load(10, rate=2000)]


class Track:
    """Keeps each broker running between its turns, so that it stays warm, but suspended."""

    def __init__(self, cpu: int, warming_seconds: float) -> None:
        self._cpu = cpu
        self._warming_seconds = warming_seconds
        self._servers: dict[tuple[str, bool], Server] = {}
        self._stack = ExitStack()
        #: The start-up line of each contender's latest start.
        self.ready_lines: dict[str, str] = {}

    def start(self, contender: Contender, broker: Peer) -> Server:
        """Start a new broker on the measured CPU. The caller stops it."""
        server = Server(broker.launch(free_port()), [self._cpu])
        self.ready_lines[contender.name] = server.ready_line.strip()
        return server

    def run(self, contender: Contender, work: Load, seconds: float, warmup: float) -> Outcome:
        keyed = bool(work.keys)
        server = self._servers.get((contender.name, keyed)) or self._warmed(contender, keyed)
        server.process.send_signal(signal.SIGCONT)
        outcome = load.run(contender.generator, server, work, seconds, warmup)
        if outcome.status is Status.FAILED or server.process.poll() is not None:
            # It may be wedged or dead, which must not count against its next run.
            del self._servers[contender.name, keyed]
            server.stop()
        else:
            _let_finish(server)
            server.process.send_signal(signal.SIGSTOP)
        return outcome

    def _warmed(self, contender: Contender, keyed: bool) -> Server:
        broker = contender.keyed if keyed and contender.keyed else contender.broker
        server = self._stack.enter_context(self.start(contender, broker))
        self._servers[contender.name, keyed] = server
        if contender.needs_warming and self._warming_seconds:
            seconds = self._warming_seconds / len(WARMING_LOADS)
            for work in WARMING_LOADS:
                load.run(contender.generator, server, work, seconds, 0)
            _let_finish(server)
        return server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _let_finish(server: Server) -> None:
    """Wait up to 5 s for a broker to clear up after a run, so that its next is not charged."""
    for _ in range(100):
        if usage.cpu_share(server.process.pid, 0.05) < 0.1:
            return
