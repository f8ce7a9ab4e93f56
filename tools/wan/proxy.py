"""A TCP proxy that adds delay and limits bandwidth, in each direction by itself."""

import asyncio
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from tools.server import HOST
from tools.wan.lane import Lane, Shape

#: Ethernet's. With loopback's 64 kB, the kernel would give a sender megabytes of buffer at once.
SEGMENT_BYTES = 1460
#: Small, so that what the lane has no room for waits at the sender.
RECEIVE_BUFFER_BYTES = 32 << 10
#: Bytes travel in slices of a segment, or of this much of the narrow part's time if that is more.
SLICE_SECONDS = 0.002

Address = tuple[str, int]


class Direction:
    """All connections share its lane."""

    def __init__(self, shape: Shape) -> None:
        #: Bytes that have reached the other end.
        self.carried = 0
        #: Slices, by the whole milliseconds that they were behind their schedule.
        self.lateness = Counter[int]()
        #: Is shown each slice as it arrives, on the proxy's thread.
        self.tap: Callable[[bytes], object] = lambda _: None
        self._lane = Lane[tuple[asyncio.Queue[bytes], bytes]](shape)
        self._slice = min(shape.buffer, max(SEGMENT_BYTES, int(shape.rate * SLICE_SECONDS)))
        self._unwritten_max = shape.buffer // self._slice
        self._timer: asyncio.TimerHandle | None = None

    def set_delay(self, delay: float) -> None:
        self._lane.set_delay(time.monotonic(), delay)
        self._deliver()

    async def carry(self, source: socket.socket, sink: socket.socket) -> None:
        """Return once the end of the stream has crossed too. Raise if the sink fails."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        reading = asyncio.create_task(self._read(source, arrived))
        try:
            while data := await arrived.get():
                self.carried += len(data)
                self.tap(data)
                await loop.sock_sendall(sink, data)
                arrived.task_done()
            sink.shutdown(socket.SHUT_WR)
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    async def _read(self, source: socket.socket, arrived: asyncio.Queue[bytes]) -> None:
        while True:
            if arrived.qsize() > self._unwritten_max:
                await arrived.join()
            data = b""
            with suppress(OSError):
                data = await asyncio.get_running_loop().sock_recv(source, self._slice)
            while wait := self._lane.wait_for_room(time.monotonic(), len(data)):
                await asyncio.sleep(wait)
            self._lane.put(time.monotonic(), len(data), (arrived, data))
            if not self._timer:
                self._deliver()
            if not data:
                return
            await asyncio.sleep(0)

    def _deliver(self) -> None:
        now = time.monotonic()
        for at, (arrived, data) in self._lane.take(now):
            self.lateness[int((now - at) * 1000)] += 1
            arrived.put_nowait(data)
        if self._timer:
            self._timer.cancel()
        due = self._lane.next_due()
        self._timer = asyncio.get_running_loop().call_at(due, self._deliver) if due else None


class Proxy:
    """Carries connections made to `port` on to `target`, on a thread of its own, until closed."""

    def __init__(self, target: Address, shape: Shape, listen: Address = (HOST, 0)) -> None:
        #: Towards the target, and from it.
        self.out, self.back = Direction(shape), Direction(shape)
        self._target = target
        self._listener = _prepared(socket.create_server(listen))
        self.port: int = self._listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._serving = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def set_delay(self, seconds: float) -> None:
        for direction in (self.out, self.back):
            self._loop.call_soon_threadsafe(direction.set_delay, seconds)

    def close(self) -> None:
        """Cut every connection. What is on its way is lost."""
        self._loop.call_soon_threadsafe(self._serving.cancel)
        self._thread.join()
        self._loop.close()

    def _run(self) -> None:
        with self._listener, suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serving)

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as connections:
            while True:
                client, _ = await self._loop.sock_accept(self._listener)
                connections.create_task(self._join(_prepared(client)))

    async def _join(self, client: socket.socket) -> None:
        with client, _prepared(socket.socket()) as server, suppress(OSError):
            await self._loop.sock_connect(server, self._target)
            both = self.out.carry(client, server), self.back.carry(server, client)
            # If one end has gone, what it last wrote still arrives.
            await asyncio.gather(*both, return_exceptions=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _prepared(end: socket.socket) -> socket.socket:
    end.setblocking(False)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, SEGMENT_BYTES)
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return end
