"""A selector as a tree, which the generator makes and the model reads."""

from dataclasses import dataclass

from tools.selectors.values import Value


@dataclass(frozen=True)
class Literal:
    text: str
    value: Value


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Operation:
    """`operator` is a sign if it has one operand. `LIKE` has a pattern, and perhaps an escape."""

    operator: str
    operands: tuple["Node", ...]


Node = Literal | Name | Operation
