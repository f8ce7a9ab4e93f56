"""Each test for a slow consumer, written in its own broker's dialect and met by JMS clients."""

import signal

import pytest

from tools.interop.checks import assert_closed_for, assert_only, prices, words
from tools.interop.client import PATIENCE_MS, Client, ClientError, Message, start_agent
from tools.interop.policy import address_setting, constant_limit, entries

QUEUE = "queue://work"
TOPIC = "topic://work"
MANY = [Message(str(number)) for number in range(60)]
#: Long enough that no pause of a busy machine makes a healthy consumer look stuck.
SLOW_MS = 3000


def strategy(element, attributes):
    content = f'<slowConsumerStrategy><{element} checkPeriod="200" {attributes}/>'
    return pytest.mark.freshmq(entries(content=f"{content}</slowConsumerStrategy>"))


def full_buffer(further=""):
    return strategy("abortSlowConsumerStrategy", f'maxSlowDuration="{SLOW_MS}" {further}')


def silence(element="abortSlowAckConsumerStrategy", further=""):
    return strategy(element, f'maxTimeSinceLastAck="{SLOW_MS}" maxSlowCount="1" {further}')


def rate(policy):
    settings = address_setting(
        "work",
        slow_consumer_threshold=3,
        slow_consumer_check_period=SLOW_MS // 1000,
        slow_consumer_policy=policy,
    )
    return pytest.mark.freshmq(settings)


def bodies(consumer, count):
    return sorted(int(message.body) for message in consumer.take(count))


@pytest.fixture
def assert_closed(by_protocol):
    # OpenWire's command to close a consumer has no room for a reason. After its connection is
    # closed, ActiveMQ's client may notice the socket before it has closed the consumer.
    told = by_protocol("too slow", openwire="The Consumer is closed|channel has already failed")

    def assert_closed(consumer):
        with pytest.raises(ClientError, match=told):
            list(iter(lambda: consumer.poll(PATIENCE_MS, "unsettled"), None))

    return assert_closed


@pytest.mark.parametrize(
    "prefetch",
    [
        pytest.param(10, marks=full_buffer(), id="full-buffer"),
        pytest.param(1, marks=silence(), id="silence"),
        pytest.param(1, marks=silence("abortSlowConsumerStrategy"), id="as-published"),
        pytest.param(10, marks=rate("KILL"), id="rate"),
    ],
)
def test_the_stuck_consumer_goes_and_its_messages_reach_the_others(
    broker, connect, jms, assert_closed, prefetch
):
    stuck = connect(name="stuck-desk").subscribe(QUEUE, prefetch=prefetch)
    connect().send(QUEUE, *MANY)
    idle = connect().subscribe(QUEUE, selector="never = true")
    healthy = connect().subscribe(QUEUE, prefetch=5)
    assert bodies(healthy, len(MANY)) == [*range(len(MANY))]
    broker.wait_for_log(
        r'closing a slow consumer.* client="stuck-desk" address=127\.0\.0\.1:\d+ '
        rf'destination="queue://work" lag=[\d.]+s unsettled={prefetch} '
    )
    assert_closed(stuck)
    connect().send(QUEUE, *words("again"))
    assert_only(healthy, "again")
    assert_only(idle, "")


@silence()
def test_a_consumer_that_pulls_one_message_and_keeps_it_goes(connect, jms):
    stuck = connect().subscribe(QUEUE, prefetch=0)
    connect().send(QUEUE, *words("a"))
    stuck.receive("unsettled")
    assert_only(connect().subscribe(QUEUE), "a+1")


@silence(further='ignoreIdleConsumers="false"')
def test_an_idle_consumer_goes_if_the_file_says_so(connect, jms, assert_closed):
    assert_closed(connect().subscribe(TOPIC))


@full_buffer()
def test_a_stuck_subscriber_is_advised_and_closed_and_its_connection_lives_on(
    broker, connect, jms, assert_closed
):
    advisories = connect().subscribe("topic://ActiveMQ.Advisory.SlowConsumer.Topic.work")
    client = connect(name="stuck-desk")
    stuck = client.subscribe(TOPIC, prefetch=10)
    others = [client.subscribe(TOPIC), connect().subscribe(TOPIC, prefetch=2, presettled=True)]
    connect().send(TOPIC, *MANY)
    assert [each.take(len(MANY)) for each in reversed(others)] == [MANY, MANY]
    found = iter(lambda: advisories.receive().properties, None)
    assert next(each for each in found if each["clientId"] == "string:stuck-desk")
    broker.wait_for_log('closing a slow consumer.*"stuck-desk"')
    assert_closed(stuck)
    connect().send(TOPIC, *words("again"))
    for each in others:
        assert_only(each, "again")


@full_buffer('abortConnection="true"')
def test_a_client_that_is_suspended_loses_its_connection_and_its_messages(broker, connect, jms):
    with start_agent(jms) as agent:
        client = Client(agent, broker.port)
        client.subscribe(QUEUE, prefetch=10)
        agent.process.send_signal(signal.SIGSTOP)
        connect().send(QUEUE, *MANY)
        assert bodies(connect().subscribe(QUEUE), len(MANY)) == [*range(len(MANY))]
        agent.process.send_signal(signal.SIGCONT)
        assert_closed_for(client, jms, "too slow")
        assert broker.wait_for_log("closing the connection: the consumer is too slow")
        client.close()


@rate("NOTIFY")
def test_notify_publishes_artemis_notification_and_closes_nothing(connect, jms):
    selector = "_AMQ_NotifType = 'CONSUMER_SLOW'"
    notifications = connect().subscribe("topic://activemq.notifications", selector=selector)
    slow = connect(name="slow-desk").subscribe(QUEUE, prefetch=1)
    connect().send(QUEUE, *MANY)
    properties = notifications.receive().properties
    assert properties["_AMQ_Address"] == "string:work"
    assert properties["_AMQ_ConnectionName"] == "string:slow-desk"
    assert slow.take(len(MANY)) == MANY


@pytest.mark.freshmq(
    entries(
        'advisoryForDiscardingMessages="true"',
        f"<pendingMessageLimitStrategy>{constant_limit(1)}</pendingMessageLimitStrategy>",
    )
)
def test_a_discarded_message_is_advised_with_its_id(connect, jms):
    advisories = connect().subscribe("topic://ActiveMQ.Advisory.MessageDiscarded.Topic.work")
    witness = connect().subscribe(TOPIC)
    connect().subscribe(TOPIC, prefetch=0)
    connect().send(TOPIC, *prices("A1 A2"))
    advisory = advisories.receive()
    assert advisory.subject == "Advisory"
    assert advisory.properties["discardedCount"] == "int:1"
    assert advisory.properties["orignalMessageId"] == f"string:{witness.receive().id}"
