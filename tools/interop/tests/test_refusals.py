import pytest

from tools.interop.client import ClientError, Message

HELLO = Message("hello")

ATTEMPTS = {
    "queue-consumer": lambda client: client.subscribe("orders", capability="queue"),
    "queue-producer": lambda client: client.send("orders", HELLO, capability="queue"),
    "anonymous-to-queue": lambda client: client.send(
        "orders", HELLO, capability="queue", anonymous=True
    ),
    "temporary-queue": lambda client: client.subscribe("", capability="temporary-queue"),
    "temporary-topic": lambda client: client.subscribe("", capability="temporary-topic"),
    "durable": lambda client: client.subscribe("prices", subscription="mine", durable=True),
    "shared": lambda client: client.subscribe("prices", subscription="ours", shared=True),
    "selector": lambda client: client.subscribe("prices", selector="size > 1"),
    "no-local": lambda client: client.subscribe("prices", no_local=True),
    "transaction": lambda client: client.call("begin_transaction"),
}


@pytest.mark.freshmq
@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_what_is_not_implemented_is_refused_and_the_connection_lives_on(
    connect, library, topic, attempt
):
    client = connect(name="applicant")
    consumer = client.subscribe(topic)
    with pytest.raises(ClientError, match="amqp:not-implemented"):
        ATTEMPTS[attempt](client)
    client.send(topic, HELLO)
    assert consumer.receive() == HELLO
