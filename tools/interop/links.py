"""What the cases of links between brokers share."""

import json
from functools import partial

from tools.interop.checks import assert_soon
from tools.interop.client import Client, Consumer, Message
from tools.server import HOST, Server


def link(port: int, **keys: object) -> str:
    """Return a `[[link]]` that retries quickly. An underscore in a key stands for a hyphen."""
    quick = {"retry_delay": "20ms", "retry_delay_max": "100ms"}
    keys = {"name": f"to-{port}", "address": f"{HOST}:{port}", **quick, **keys}
    lines = (f"{key.replace('_', '-')} = {json.dumps(value)}\n" for key, value in keys.items())
    return "[[link]]\n" + "".join(lines)


def await_reach(producer: Client, topic: str, *consumers: Consumer) -> None:
    """Return once what is published reaches these consumers, which then have nothing waiting."""

    def probe(consumer: Consumer) -> Message | None:
        producer.send(topic, Message("probe"))
        return consumer.poll(50)

    for consumer in consumers:
        assert_soon(partial(probe, consumer))
    producer.send(topic, Message("ready"))
    for consumer in consumers:
        while consumer.receive().body != "ready":
            pass


def logged(broker: Server, text: str) -> list[str]:
    return [line for line in broker.log if text in line]
