"""The agent for Qpid Proton. client.py describes what an agent does."""

import json
import select
import socket
import socketserver
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import proton
from proton import Delivery, Endpoint, Link, Terminus, symbol
from proton.handlers import MessagingHandler
from proton.reactor import Container, DurableSubscription, Filter, LinkOption, Selector
from proton.utils import BlockingConnection, LinkDetached

Json = dict[str, Any]

PATIENCE_SECONDS = 30

#: For each type name: Proton's class, and how to read and write the value's text.
TYPES: dict[str, tuple[type, Callable[[str], Any], Callable[[Any], str]]] = {
    "boolean": (bool, json.loads, json.dumps),
    "byte": (proton.byte, int, int.__repr__),
    "short": (proton.short, int, int.__repr__),
    "int": (proton.int32, int, int.__repr__),
    "long": (int, int, str),
    "float": (proton.float32, float, float.__repr__),
    "double": (float, float, str),
    "string": (str, str, str),
    "bytes": (bytes, bytes.fromhex, bytes.hex),
}

#: Body kinds, in the order of their numbers in the JMS mapping's annotation.
KINDS = ["none", "object", "map", "bytes", "stream", "text"]
KIND_ANNOTATION = symbol("x-opt-jms-msg-type")
JAVA_OBJECT = "application/x-java-serialized-object"
#: The magic number, version and type code that precede a serialized java.lang.String's length.
JAVA_STRING = bytes.fromhex("aced000574")


def parse(typed: str) -> object:
    name, text = typed.split(":", 1)
    cls, read, _ = TYPES[name]
    return cls(read(text))


def show(value: object) -> str:
    (typed,) = (f"{name}:{w(value)}" for name, (cls, _, w) in TYPES.items() if type(value) is cls)
    return typed


def serialize(text: str) -> bytes:
    encoded = text.encode()
    return JAVA_STRING + len(encoded).to_bytes(2) + encoded


#: For each kind: how to make Proton's body from the JSON form, and back.
BODIES: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "none": (lambda _: None, lambda body: body),
    "object": (serialize, lambda body: body[len(JAVA_STRING) + 2 :].decode()),
    "map": (
        lambda body: {key: parse(value) for key, value in body.items()},
        lambda body: {key: show(value) for key, value in body.items()},
    ),
    "bytes": (bytes.fromhex, bytes.hex),
    "stream": (lambda body: [*map(parse, body)], lambda body: [*map(show, body)]),
    "text": (str, str),
}


def to_proton(message: Json) -> proton.Message:
    kind = message["kind"]
    made = proton.Message(
        body=BODIES[kind][0](message["body"]),
        inferred=True,
        annotations={KIND_ANNOTATION: proton.byte(KINDS.index(kind))},
        properties={key: parse(value) for key, value in message["properties"].items()},
        ttl=message["ttl_ms"] / 1000,
        **{key: message[key] for key in ("durable", "priority", "correlation_id", "subject")},
    )
    if kind == "object":
        made.content_type = JAVA_OBJECT
    return made


def from_proton(message: proton.Message) -> Json:
    unannotated = "bytes" if isinstance(message.body, bytes) else "text"
    kind = KINDS[(message.annotations or {}).get(KIND_ANNOTATION, KINDS.index(unannotated))]
    copied = ("durable", "priority", "correlation_id", "subject", "delivery_count")
    return {
        "kind": kind,
        "body": BODIES[kind][1](message.body),
        "properties": {key: show(value) for key, value in (message.properties or {}).items()},
        "id": None if message.id is None else f"{message.id}",
        **{key: getattr(message, key) for key in copied},
    }


class Shape(LinkOption):
    """Sets what Proton has no option for."""

    def __init__(
        self, *capabilities: str, presettled: bool = False, coordinator: bool = False
    ) -> None:
        self.capabilities = [symbol(capability) for capability in capabilities if capability]
        self.presettled = presettled
        self.coordinator = coordinator

    def apply(self, link: Link) -> None:
        link.snd_settle_mode = Link.SND_SETTLED if self.presettled else Link.SND_UNSETTLED
        terminus = link.target if link.is_sender else link.source
        if self.coordinator:
            terminus.type = Terminus.COORDINATOR
        if self.capabilities:
            array = proton.Array(proton.UNDESCRIBED, proton.Data.SYMBOL, *self.capabilities)
            terminus.capabilities.put_object(array)


class Inbox(MessagingHandler):
    """Holds arrivals. Proton's own prefetch grants credit on arrival, so it could never stall."""

    def __init__(self, prefetch: int) -> None:
        super().__init__(prefetch=0, auto_accept=False)
        self.prefetch = prefetch
        self.arrived: deque[tuple[proton.Message, Delivery]] = deque()

    def on_message(self, event: proton.Event) -> None:
        self.arrived.append((event.message, event.delivery))

    def on_link_error(self, event: proton.Event) -> None:
        """Keep the connection, which by default is closed along with the link."""


class Connection:
    """One connection to the broker. Each public method is an `op`."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._blocking: BlockingConnection = None
        self._senders: dict[tuple[object, ...], Any] = {}
        self._consumers: list[tuple[Any, Inbox]] = []

    def connect(self, request: Json) -> None:
        container = Container()
        container.container_id = request.get("name", container.container_id)
        sasl = request.get("sasl")
        options = {
            "sasl_enabled": sasl != "none",
            "allowed_mechs": None if sasl == "none" else sasl,
            "allow_insecure_mechs": True,
            "user": request.get("user"),
            "password": request.get("password"),
            "max_frame_size": request.get("frame_bytes_max"),
            "heartbeat": request.get("idle_timeout_ms", 0) / 1000,
        }
        given = {key: value for key, value in options.items() if value is not None}
        self._blocking = BlockingConnection(request["url"], PATIENCE_SECONDS, container, **given)
        # Watching the control socket lets a request end the reactor's wait.
        watched = container.selectable(proton.Handler(), self._control)
        watched.reading = True
        watched._transport = None
        watched.update()

    def subscribe(self, request: Json) -> int:
        shared = "shared" if request.get("shared") else ""
        options = [
            Shape(request["capability"], shared, presettled=request.get("presettled", False))
        ]
        if request.get("durable"):
            options.append(DurableSubscription())
        if "selector" in request:
            options.append(Selector(request["selector"]))
        if request.get("no_local"):
            no_local = proton.Described(symbol("apache.org:no-local-filter:list"), [])
            options.append(Filter({symbol("no-local"): no_local}))
        temporary = request["capability"].startswith("temporary-")
        inbox = Inbox(request["prefetch"])
        receiver = self._blocking.create_receiver(
            None if temporary else self._address(request),
            credit=inbox.prefetch,
            dynamic=temporary,
            handler=inbox,
            name=request.get("subscription", str(uuid.uuid4())),
            options=options,
        )
        self._round_trip()
        self._consumers.append((receiver, inbox))
        return len(self._consumers) - 1

    def receive(self, request: Json) -> Json | None:
        receiver, inbox = self._consumers[request["consumer"]]
        link = receiver.link
        if not inbox.arrived:
            if not link.credit:
                link.flow(1)
            if request["timeout_ms"]:
                with suppress(proton.Timeout):
                    self._blocking.wait(lambda: inbox.arrived, request["timeout_ms"] / 1000)
        if not inbox.arrived:
            if link.state & Endpoint.REMOTE_CLOSED:
                raise LinkDetached(link)
            link.drain(0)
            self._blocking.wait(lambda: not link.draining() and not link.queued, msg="Draining")
            link.drain_mode = False
        found = None
        if inbox.arrived:
            message, delivery = inbox.arrived.popleft()
            found = from_proton(message)
            if request["outcome"] != "unsettled":
                delivery.update(getattr(Delivery, request["outcome"].upper()))
                delivery.settle()
        used = inbox.prefetch - link.credit - len(inbox.arrived)
        if 2 * used >= inbox.prefetch > 0:
            link.flow(used)
        return found

    def send(self, request: Json) -> None:
        mode = request["mode"]
        address = self._address(request)
        key = (None, "") if request["anonymous"] else (address, request["capability"])
        if (*key, mode) not in self._senders:
            shape = Shape(key[1], presettled=mode == "presettled")
            sender = self._blocking.create_sender(key[0], name=str(uuid.uuid4()), options=shape)
            self._senders[*key, mode] = sender
        sender = self._senders[*key, mode]
        for message in map(to_proton, request["messages"]):
            message.address = address
            if request["anonymous"] and request["capability"] == "topic":
                message.annotations[symbol("x-opt-jms-dest")] = proton.byte(1)
            self._blocking.wait(lambda: sender.link.credit, msg="Waiting for credit")
            if mode == "confirmed":
                delivery = sender.send(message, error_states=[])
                if delivery.remote_state != Delivery.ACCEPTED:
                    raise proton.ProtonException(delivery.remote_state, delivery.remote.condition)
            else:
                sender.link.send(message)

    def begin_transaction(self, _: Json) -> None:
        shape = Shape("amqp:local-transactions", coordinator=True)
        self._blocking.create_sender(None, name=str(uuid.uuid4()), options=shape)
        self._round_trip()

    def wait_for_close(self, _: Json) -> str:
        connection = self._blocking.conn
        with suppress(proton.ConnectionException):
            self._blocking.wait(lambda: connection.state & Endpoint.REMOTE_CLOSED)
        return str(connection.remote_condition or self._blocking.disconnected)

    def close(self, _: Json) -> None:
        self._blocking.closing = True
        if not self._blocking.disconnected:
            connection = self._blocking.conn
            connection.close()
            self._blocking.wait(lambda: not connection.state & Endpoint.REMOTE_ACTIVE)
        self._blocking = None

    def run_until_request(self) -> None:
        """Do the connection's I/O. If it fails, Proton keeps the reason for the next request."""
        if self._blocking:
            with suppress(proton.ProtonException):
                self._blocking.wait(lambda: select.select([self._control], [], [], 0)[0], None)

    def _address(self, request: Json) -> str:
        """Add the prefix that the broker announces, if any, as Qpid JMS does."""
        announced = self._blocking.conn.remote_properties or {}
        return f"{announced.get(request['capability'] + '-prefix', '')}{request['address']}"

    def _round_trip(self) -> None:
        """Return once the broker has read all that was sent. Proton writes a begin before a flow,
        so it is the session's end that proves it."""
        session = self._blocking.conn.session()
        session.open()
        self._blocking.wait(lambda: session.state & Endpoint.REMOTE_ACTIVE)
        session.close()
        self._blocking.wait(lambda: session.state & Endpoint.REMOTE_CLOSED)


class Control(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        connection = Connection(self.request)
        for line in self.rfile:
            request = json.loads(line)
            try:
                answer = {"ok": getattr(connection, request["op"])(request)}
            except proton.ProtonException as error:
                answer = {"error": f"{type(error).__name__}: {error}"}
            self.wfile.write(json.dumps(answer).encode() + b"\n")
            connection.run_until_request()


if __name__ == "__main__":
    # A process for each connection, so that a busy subscriber holds up no other.
    with socketserver.ForkingTCPServer(("127.0.0.1", 0), Control) as server:
        print(f"agent on port {server.server_address[1]}", flush=True)
        server.serve_forever()
