from collections.abc import Mapping

import pytest

from tools.interop.embedded import build_outside, replay
from tools.interop.feed import Feed
from tools.server import Server

FEED = Feed.generate(seed=1)


# The first build compiles freshmq with other features than the checkout's own.
@pytest.mark.timeout(600)
def test_an_outside_program_and_its_remote_subscriber_end_with_every_newest_price(
    agents: Mapping[str, Server],
) -> None:
    scores = replay(build_outside(), agents["jms"], FEED)
    assert len(scores) == 3
    for got in scores.values():
        assert (got.last_right, got.steps_backwards) == (len(FEED.last_rows()), 0), scores
    fast, slow = scores["embedded, fast"], scores["embedded, slow"]
    assert (fast.received, fast.in_order) == (len(FEED.rows), True), scores
    assert slow.received < len(FEED.rows), scores
