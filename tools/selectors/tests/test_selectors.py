import pytest

from tools.selectors import evaluators, syntax
from tools.selectors.comparison import compare
from tools.selectors.departures import Departure

# The first build compiles freshmq with other features than the checkout's own.
pytestmark = pytest.mark.timeout(600)


def test_every_difference_from_activemq_is_a_named_departure() -> None:
    found = compare(seed=1, selector_count=5000, message_count=24)
    assert sorted(found.unexplained, key=len)[:5] == []
    assert set(found.by_departure) == set(Departure)
    # A generator whose selectors were nearly all false, say, would prove little.
    assert min(found.agreed[verdict] for verdict in "TFU") > 10_000, found.agreed


def test_the_grammars_differ_only_as_listed() -> None:
    expected = {
        text: (ours, theirs) for ours, theirs, texts in syntax.CLASSES.values() for text in texts
    }
    ours = evaluators.freshmq(list(expected), [syntax.MESSAGE])
    theirs = evaluators.activemq(list(expected), [syntax.MESSAGE])
    assert dict(zip(expected, zip(ours, theirs, strict=True), strict=True)) == expected
