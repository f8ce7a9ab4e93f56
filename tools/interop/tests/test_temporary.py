"""Temporary destinations. On two shards their home is pinned, and connections alternate."""

import pytest

from tools.interop.checks import assert_only, assert_soon, refusal, words
from tools.interop.client import Message

kinds = pytest.mark.parametrize("kind", ["temporary-queue", "temporary-topic"])


def is_missing(client, address):
    return refusal(lambda: client.send(address, Message("probe"))) == "amqp:not-found"


@pytest.mark.parametrize(
    ("library", "kind"),
    [("jms", "temporary-queue"), ("jms", "temporary-topic"), ("proton", "temporary-queue")],
)
def test_request_and_reply_with_the_temporary_destination_on_either_shard(
    connect, at, library, kind
):
    one, other = connect(library), connect("jms")
    another, yet_another = connect("jms"), connect(library)
    for requester, responder in [(one, other), (yet_another, another)]:
        replies, requests = requester.subscribe(f"{kind}://"), responder.subscribe(at.queue)
        for anonymous in (False, True):
            ask = Message("ping", correlation_id=str(anonymous), reply_to=replies.address)
            requester.send(at.queue, ask)
            request = requests.receive()
            assert request == ask
            answer = Message("pong", correlation_id=request.correlation_id)
            responder.send(request.reply_to, answer, anonymous=anonymous)
            assert replies.receive() == answer
        requests.close()


def test_a_dynamic_source_without_a_capability_takes_replies(connect, at):
    requester, responder = connect("proton"), connect("proton")
    replies = requester.subscribe("", capability="")
    requester.send(at.queue, Message("ping", reply_to=replies.address))
    request = responder.subscribe(at.queue).receive()
    responder.send(request.reply_to, Message("pong"), capability="", anonymous=True)
    assert_only(replies, "pong")


def test_a_temporary_queue_keeps_messages_between_consumers(connect, at):
    client = connect("jms")
    first = client.subscribe("temporary-queue://")
    first.close()
    connect("jms").send(first.address, *words("a b"))
    assert_only(client.subscribe(first.address), "a b")


@kinds
def test_a_deleted_temporary_destination_takes_no_messages(connect, at, kind):
    owner, producer = connect("jms"), connect("jms")
    consumer = owner.subscribe(f"{kind}://")
    consumer.close()
    owner.delete(consumer.address)
    assert is_missing(producer, consumer.address)


@kinds
@pytest.mark.parametrize("end", ["closed", "dropped"])
def test_a_temporary_destination_ends_with_its_connection(connect, doomed, at, kind, end):
    with (doomed if end == "dropped" else connect)("jms") as owner:
        consumer = owner.subscribe(f"{kind}://")
        consumer.close()

    def is_gone():
        with connect("jms") as producer:
            return is_missing(producer, consumer.address)

    assert_soon(is_gone)


@pytest.mark.freshmq
def test_no_wildcard_matches_a_temporary_topic(connect):
    client = connect("jms")
    everything, private = client.subscribe(">"), client.subscribe("temporary-topic://")
    client.send(private.address, Message("private"))
    assert_only(private, "private")
    assert_only(everything, "")


def test_the_consumers_of_a_deleted_queue_are_closed(connect, at, differs):
    # Qpid JMS would not let a second connection consume.
    with connect("proton") as owner:
        address = owner.subscribe("temporary-queue://", prefetch=0).address
        stranger = connect("proton").subscribe(address, prefetch=1)
    assert_soon(lambda: refusal(lambda: connect("proton").send(address)) == "amqp:not-found")
    told = differs("amqp:resource-deleted", artemis=None, because="it would wait for ever")
    assert_soon(lambda: refusal(stranger.poll) == told)
