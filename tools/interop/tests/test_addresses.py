import pytest

from tools.interop.client import Message

NAMES = ["p", "p.a", "p.b", "p.a.x", "p.b.x", "p.a.x.y", "q.a"]


def test_an_anonymous_producer_routes_each_message_by_its_address(connect, library, topic):
    client = connect()
    consumers = {name: client.subscribe(name) for name in (f"{topic}.a", f"{topic}.b")}
    producer = connect()
    for name in [*consumers] * 2:
        producer.send(name, Message(name), anonymous=True)
    for name, consumer in consumers.items():
        assert consumer.take(2) == [Message(name)] * 2
        assert consumer.poll() is None


@pytest.mark.freshmq
@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("p.*", ["p.a", "p.b"]),
        ("*.a", ["p.a", "q.a"]),
        ("p.*.x", ["p.a.x", "p.b.x"]),
        ("p.a.>", ["p.a", "p.a.x", "p.a.x.y"]),
        ("p.a.#", ["p.a", "p.a.x", "p.a.x.y"]),
        ("*.b.>", ["p.b", "p.b.x"]),
    ],
)
def test_a_wildcard_gets_the_topics_it_matches_and_no_others(connect, library, pattern, matches):
    producer = connect()
    producer.send("p.a", Message("a topic that is older than the subscription"))
    client = connect()
    consumer, everything = client.subscribe(pattern), client.subscribe(">")
    for name in NAMES:
        producer.send(name, Message(name))
    assert sorted(message.body for message in everything.take(len(NAMES))) == sorted(NAMES)
    assert sorted(message.body for message in consumer.drain()) == matches


@pytest.mark.freshmq
def test_a_prefix_a_capability_and_an_existing_name_all_mean_the_topic(connect, topic):
    forms = [(f"topic://{topic}", ""), (topic, "topic"), (topic, "")]
    client, producer = connect("proton"), connect("proton")
    consumers = [client.subscribe(address, capability=capability) for address, capability in forms]
    for address, capability in forms:
        producer.send(address, Message("hello"), capability=capability)
    for consumer in consumers:
        assert consumer.take(len(forms)) == [Message("hello")] * len(forms)


@pytest.mark.freshmq
def test_an_unknown_bare_name_is_a_queue(connect):
    connect("proton").send("orders", Message("hello"), capability="")
    assert connect("jms").subscribe("queue://orders").receive() == Message("hello")
