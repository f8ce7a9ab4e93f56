"""Tries generated selectors on both evaluators, and accounts for every difference."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from tools.selectors import evaluators, generator
from tools.selectors.departures import Departure
from tools.selectors.model import Model
from tools.selectors.spelling import spell
from tools.selectors.tree import Node
from tools.selectors.values import Message

_ALL = frozenset(Departure)


@dataclass
class Comparison:
    """Counts are of pairs of a selector and a message."""

    agreed: Counter[str] = field(default_factory=Counter)
    explained: int = 0
    # A pair may count under several.
    by_departure: Counter[Departure] = field(default_factory=Counter)
    unexplained: list[str] = field(default_factory=list)

    def add(self, tree: Node, text: str, message: Message, ours: str, theirs: str) -> None:
        expected = [Model(message, each).verdict(tree) for each in (frozenset(), _ALL)]
        if [ours, theirs] != expected:
            read = {name: tuple(value) for name, value in message.items() if name in text}
            self.unexplained.append(
                f"{text!r} on {read}: freshmq {ours}, ActiveMQ {theirs}, expected {expected}"
            )
        elif ours == theirs:
            self.agreed[ours] += 1
        else:
            self.explained += 1
            self.by_departure.update(
                each for each in Departure if Model(message, _ALL - {each}).verdict(tree) != theirs
            )


def compare(seed: int, selector_count: int, message_count: int) -> Comparison:
    random = Random(seed)
    messages = [generator.message(random) for _ in range(message_count)]
    trees = [generator.condition(random) for _ in range(selector_count)]
    texts = [spell(tree, random) for tree in trees]
    lines = evaluators.freshmq(texts, messages), evaluators.activemq(texts, messages)
    comparison = Comparison()
    for tree, text, *verdicts in zip(trees, texts, *lines, strict=True):
        for message, ours, theirs in zip(messages, *verdicts, strict=True):
            comparison.add(tree, text, message, ours, theirs)
    return comparison
