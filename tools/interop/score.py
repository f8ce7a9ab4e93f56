"""Judges what a subscriber received against the feed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.interop.feed import KEY, Feed


@dataclass(frozen=True)
class Score:
    received: int
    #: Across instruments too. Conflation gives this up, by design.
    in_order: bool
    #: Instruments whose last received row is their last row in the feed.
    last_right: int
    #: Rows no newer than one that was received before for the same instrument.
    steps_backwards: int


def score(feed: Feed, numbers: Sequence[int]) -> Score:
    """`numbers` are the rows received, in the order of arrival and counting from 1."""
    newest: dict[str, int] = {}
    last: dict[str, int] = {}
    steps_backwards = 0
    for number in numbers:
        key = feed.rows[number - 1][KEY]
        steps_backwards += number <= newest.get(key, 0)
        newest[key] = max(number, newest.get(key, 0))
        last[key] = number
    return Score(
        received=len(numbers),
        in_order=all(earlier < later for earlier, later in pairwise(numbers)),
        last_right=len(last.items() & feed.last_rows().items()),
        steps_backwards=steps_backwards,
    )
