"""A TCP relay that can stop reading or vanish, which no client library can be told to do."""

import socket
import threading
from contextlib import suppress
from typing import Self

from tools.server import HOST

#: Small, so that what a client does not read backs up into the broker and not into the kernel.
RECEIVE_BUFFER_BYTES = 16 << 10


class Relay:
    """Carries one connection, made to `port`, to the broker. Clear an event to hold a direction."""

    def __init__(self, broker_port: int, port: int = 0) -> None:
        self.to_client = threading.Event()
        self.to_broker = threading.Event()
        self._release()
        self._ends: list[socket.socket] = []
        self._listener = socket.create_server((HOST, port))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._carry, args=[broker_port], daemon=True).start()

    def cut(self) -> None:
        """End the connection as a crash does: neither side gets another byte."""
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _release(self) -> None:
        self.to_client.set()
        self.to_broker.set()

    def _carry(self, broker_port: int) -> None:
        with self._listener.accept()[0] as client, socket.socket() as broker:
            broker.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
            broker.connect((HOST, broker_port))
            self._ends = [broker, client]
            upward = threading.Thread(target=_copy, args=[client, broker, self.to_broker])
            upward.daemon = True
            upward.start()
            _copy(broker, client, self.to_client)
            upward.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()
        self._listener.close()


def _copy(source: socket.socket, sink: socket.socket, allowed: threading.Event) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(RECEIVE_BUFFER_BYTES):
            allowed.wait()
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
