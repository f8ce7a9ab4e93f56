"""Many destinations, many keys, long backlogs and large messages."""

import itertools

from tools.overload import frames, stomp
from tools.overload.checks import require
from tools.overload.peer import Peer
from tools.overload.rig import MIB, SHARDS, Rig, Scenario

#: Destinations for each connection, well within `handles-max`.
SHARE = 1000
MESSAGE_BYTES_MAX = 16 * MIB


def fill_destinations(rig: Rig, size: int, prefix: str) -> None:
    """Give each of so many queues and topics a message, which is durable in the queues."""
    numbers = range(size // 2)
    watcher = rig.keep([stomp.subscriber(rig.port, f"/topic/{prefix}.>")])[0]
    for kind, persistent in ("queue", "persistent:true"), ("topic", "persistent:false"):
        sends = (stomp.send(f"/{kind}/{prefix}.{n}", persistent, body=b"%d" % n) for n in numbers)
        stomp.publish(rig.port, sends)
    seen = sorted(map(int, itertools.islice(stomp.bodies(watcher), len(numbers))))
    require(seen == list(numbers), "a wildcard did not get one message of each topic")


def empty_destinations(rig: Rig, size: int, prefix: str) -> None:
    for first in range(0, size // 2, SHARE):
        numbers = range(first, min(first + SHARE, size // 2))
        with stomp.connect(rig.port) as consumer:
            consumer.send(b"".join(stomp.subscribe(f"/queue/{prefix}.{n}") for n in numbers))
            seen = sorted(map(int, itertools.islice(stomp.bodies(consumer), len(numbers))))
            require(seen == list(numbers), "a queue did not have its one message")
            stomp.leave(consumer)


def destinations(rig: Rig, size: int) -> None:
    fill_destinations(rig, size, "many")
    rig.await_overview("topics", size // 2 + 1)
    rig.await_progress()
    rig.terminate()
    rig.start()
    empty_destinations(rig, size, "many")


def limits(rig: Rig, size: int) -> None:
    """One destination, link or key too many is refused with the name of the setting."""
    beyond = range(2 * SHARDS * size)
    for setting, requests in [
        ("queues-max", (stomp.send(f"/queue/{n}") for n in beyond)),
        ("topics-max", (stomp.send(f"/topic/{n}") for n in beyond)),
        ("handles-max", (stomp.frame("BEGIN", f"transaction:{n}") for n in beyond)),
    ]:
        with stomp.connect(rig.port) as peer:
            peer.offer(b"".join(requests))
            peer.expect_end(setting)
    stalled = rig.keep([stomp.subscriber(rig.port, "/topic/keys", *ONE_AT_A_TIME)])[0]
    stomp.publish(rig.port, (stomp.send("/topic/keys", f"K:{n}") for n in beyond))
    stalled.expect_end("keys-max")
    rig.await_progress()


ONE_AT_A_TIME = "ack:client", "activemq.prefetchSize:1"


def _expect_newest(peer: Peer, size: int) -> None:
    """Each key's value is first its own number, and then that plus `size`."""
    is_newest, left = bytearray(size), size
    for value in map(int, stomp.bodies(peer)):
        if is_newest[value % size]:
            require(False, f"{value} came after its key's newest value")
        if value >= size:
            is_newest[value - size], left = True, left - 1
            if not left:
                return


def conflate(rig: Rig, size: int, topic: str) -> None:
    """A stalled subscriber ends up with the newest value of every key."""
    with stomp.subscriber(rig.port, topic, is_deaf=True) as stalled:
        update = stomp.send(topic, "K:%d", body=b"%d")
        stomp.publish(rig.port, (update % (n % size, n) for n in range(2 * size)))
        rig.await_progress()
        _expect_newest(stalled, size)


def keys(rig: Rig, size: int) -> None:
    conflate(rig, size, "/topic/keys")
    with stomp.subscriber(rig.port, "/topic/keys") as joiner:
        _expect_newest(joiner, size)


def backlog(rig: Rig, size: int, queue: str = "/queue/backlog") -> None:
    """What does not fit in memory is paged, and comes back in order."""
    send = stomp.send(queue, "persistent:true", body=b"%10d" + b" " * 3000)
    stomp.publish(rig.port, (send % number for number in range(size)))
    rig.await_progress()
    with stomp.subscriber(rig.port, queue) as consumer:
        stomp.expect_numbers(consumer, range(size))
        stomp.leave(consumer)


def sizes(rig: Rig, size: int) -> None:
    """The largest message arrives whole at so many subscribers. One byte more is refused."""
    body = b"x" * (MESSAGE_BYTES_MAX - frames.AMQP_DATA_HEAD_BYTES)
    subscribers = rig.keep(stomp.subscriber(rig.port, "/topic/large") for _ in range(size))
    with frames.amqp_sender(rig.port, "topic://large") as sender:
        sender.send(frames.amqp_transfers(body)).until(frames.AMQP_ACCEPTED)
    rig.await_progress()
    for peer in subscribers:
        require(next(stomp.bodies(peer)) == body, "the largest message was changed")
    with frames.amqp_sender(rig.port, "topic://large") as sender:
        sender.send(frames.amqp_transfers(body + b"x")).until(b"amqp:link:message-size-exceeded")
    for request in [
        stomp.send("/topic/large", body=b"x" * (MESSAGE_BYTES_MAX + 1)),
        # This is refused by its length, with no body sent.
        stomp.send("/topic/large", f"content-length:{1 << 40}"),
    ]:
        with stomp.connect(rig.port) as sender:
            sender.offer(request)
            sender.expect_end("message-bytes-max")
    with frames.OPENWIRE.connect(rig.port, "large") as sender:
        sender.send(frames.openwire_message_head(1 << 30)).expect_end("message-bytes-max")
    stomp.publish(rig.port, [stomp.send("/topic/large", body=b"small")])
    require(next(stomp.bodies(subscribers[0])) == b"small", "a refused message arrived")


SCENARIOS = [
    Scenario("destinations", destinations, 100_000, scales=True, cap_mib=1024),
    Scenario(
        "keys",
        keys,
        1_000_000,
        "[[topic]]\nmatch = 'keys'\nkey = 'K'\nretain = true",
        scales=True,
        cap_mib=2048,
    ),
    Scenario("backlog", backlog, 200_000, scales=True),
    Scenario("sizes", sizes, 40),
    Scenario(
        "limits",
        limits,
        1000,
        "[limits]\nqueues-max = SIZE\ntopics-max = SIZE\nhandles-max = SIZE\n"
        "[[topic]]\nmatch = 'keys'\nkey = 'K'\npending-limit = 5\nkeys-max = SIZE",
    ),
]
