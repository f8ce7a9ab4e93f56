import pytest

from tools.interop.checks import prices
from tools.interop.client import Message
from tools.interop.policy import (
    BY_TICKER,
    LOWEST_PRIORITY,
    OLDEST,
    constant_limit,
    fragment,
    prefetch_limit,
)

TOPIC = "prices"


def under(limit, eviction):
    return pytest.mark.freshmq(fragment(TOPIC, limit, eviction))


def left(consumer):
    return " ".join(message.body for message in consumer.drain())


@under(constant_limit(3), OLDEST)
def test_a_constant_limit_keeps_the_newest(library, hold_back):
    assert left(hold_back(TOPIC, prices("a b c d e f"))) == "d e f"


@under(constant_limit(3), OLDEST)
def test_a_policy_leaves_other_topics_alone(library, hold_back):
    assert left(hold_back("news", prices("a b c d e f"))) == "a b c d e f"


@under(prefetch_limit(1.5), OLDEST)
def test_a_prefetch_limit_is_a_multiple_of_the_credit(library, hold_back):
    assert left(hold_back(TOPIC, prices("a b c d e f g h"), prefetch=2)) == "a b f g h"


@under(constant_limit(3), LOWEST_PRIORITY)
def test_the_oldest_of_the_lowest_priority_goes_first(library, hold_back):
    sent = [Message(word, priority=int(word[1])) for word in ["a9", "b1", "c5", "d1", "e5", "f5"]]
    assert left(hold_back(TOPIC, sent)) == "a9 e5 f5"


@under(constant_limit(3), BY_TICKER)
@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        pytest.param("A1 A2 A3", "A1 A2 A3", id="nothing-goes-within-the-limit"),
        pytest.param("A1 B1 A2 C1 B2", "A2 B2 C1", id="the-newest-takes-the-oldests-place"),
        pytest.param("A1 B1 C1 D1 E1", "A1 B1 C1 D1 E1", id="an-only-price-stays"),
        pytest.param("A1 halt B1 C1 A2", "A2 halt B1 C1", id="a-keyless-message-stays"),
    ],
)
def test_eviction_by_key(library, hold_back, sent, kept):
    assert left(hold_back(TOPIC, prices(sent))) == kept


@under(constant_limit(3), OLDEST)
def test_losses_are_logged_with_the_clients_name(broker, library, hold_back):
    hold_back(TOPIC, prices("a b c d e f"), name="desk-7")
    assert broker.wait_for_log(r"(?i)(?=.*desk-7).*(evict|los[st]|drop)")
