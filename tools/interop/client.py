"""Remote control of foreign client libraries, so that a case is written once for them all.

Each library is wrapped by an *agent*, a server on loopback. One control connection to an agent is
one connection to the broker. A request is a line of JSON with an `op`; its answer is a line with
`ok` or `error`. The agents know nothing of any case, and keep their library's I/O running between
requests.

A typed value is text such as `int:7`. The types are `boolean`, `byte`, `short`, `int`, `long`,
`float`, `double`, `string` and `bytes` (in hex).
"""

import json
import socket
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from tools.maven import JavaProgram
from tools.server import HOST, Launch, Server

HERE = Path(__file__).parent

#: How long to wait for something that should happen. Only a failing case waits this long.
PATIENCE_MS = 30_000

Outcome = Literal["accepted", "released", "unsettled"]
SendMode = Literal["confirmed", "async", "presettled"]

_JMS = JavaProgram(HERE / "jms", "freshmq.interop.Agent")

#: The command of each library's agent. Debian installs Proton for its own Python only.
AGENTS: dict[str, Callable[[], list[str]]] = {
    "jms": lambda: _JMS.command("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g"),
    "proton": lambda: ["/usr/bin/python3", str(HERE / "proton_agent.py")],
}


def start_agent(library: str) -> Server:
    return Server(Launch(AGENTS[library](), "tcp", 0, r"agent on port (\d+)"))


class ClientError(Exception):
    """The library raised an error. The text is its class and message."""


@dataclass(frozen=True)
class Message:
    #: Text, hex, a map or list of typed values, a string to serialize as a Java object, or None.
    body: Any
    kind: Literal["text", "bytes", "map", "stream", "object", "none"] = "text"
    properties: dict[str, str] = field(default_factory=dict)
    durable: bool = False
    priority: int = 4
    correlation_id: str | None = None
    subject: str | None = None
    #: Sent only. Zero never expires.
    ttl_ms: int = field(default=0, compare=False)
    #: Received only, as is the rest.
    id: str | None = field(default=None, compare=False)
    delivery_count: int = field(default=0, compare=False)


class Client:
    """One connection of a foreign library to a broker."""

    def __init__(self, agent: Server, port: int, **options: object) -> None:
        """Connect to the broker at `port`.

        Options: `name`, `sasl` (ANONYMOUS, PLAIN or none), `user`, `password`, `frame_bytes_max`,
        `idle_timeout_ms`.
        """
        with socket.create_connection((HOST, agent.port), 2 * PATIENCE_MS / 1000) as control:
            self._control = control.makefile("rwb")
        try:
            self.call("connect", url=f"amqp://{HOST}:{port}", **options)
        except BaseException:
            self._control.close()
            raise

    def call(self, op: str, **arguments: object) -> Any:
        self._control.write(json.dumps({"op": op, **arguments}).encode() + b"\n")
        self._control.flush()
        answer = json.loads(self._control.readline())
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer.get("ok")

    def subscribe(
        self, address: str, *, capability: str = "topic", prefetch: int = 100, **options: object
    ) -> "Consumer":
        """Return once the broker has both the link and its credit.

        Options: `presettled`, `selector`, `no_local`, `subscription` (a name), `durable`, `shared`.
        """
        link = {"address": address, "capability": capability, "prefetch": prefetch}
        return Consumer(self, self.call("subscribe", **link, **options))

    def send(
        self,
        address: str,
        *messages: Message,
        capability: str = "topic",
        mode: SendMode = "confirmed",
        anonymous: bool = False,
    ) -> None:
        """Send in order. JMS confirms only durable messages unless told to, so `mode` tells it."""
        link = {"address": address, "capability": capability, "mode": mode, "anonymous": anonymous}
        self.call("send", **link, messages=[asdict(message) for message in messages])

    def wait_for_close(self) -> str:
        """Return the error with which the broker closes the connection."""
        return str(self.call("wait_for_close"))

    def close(self) -> None:
        with self._control:
            self.call("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Consumer:
    client: Client
    handle: int

    def poll(self, timeout_ms: int = 0, outcome: Outcome = "accepted") -> Message | None:
        """Return the next message, or None once the time is up and a drain has found nothing."""
        found = self.client.call(
            "receive", consumer=self.handle, timeout_ms=timeout_ms, outcome=outcome
        )
        return Message(**found) if found else None

    def receive(self, outcome: Outcome = "accepted") -> Message:
        message = self.poll(PATIENCE_MS, outcome)
        if message is None:
            raise TimeoutError("no message came")
        return message

    def take(self, count: int, outcome: Outcome = "accepted") -> list[Message]:
        return [self.receive(outcome) for _ in range(count)]

    def drain(self) -> Iterator[Message]:
        """Yield what the client and the broker hold for this consumer now."""
        return iter(self.poll, None)
