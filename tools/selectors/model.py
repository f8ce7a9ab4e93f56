"""A plain reading of JMS 2.0 section 3.8.1, with a switch for each of ActiveMQ's departures.

With every switch off it must agree with freshmq, and with every switch on with ActiveMQ. So a
departure excuses only the very verdict that it predicts.
"""

import math
import operator
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cache
from typing import Any

from tools.selectors.departures import Departure
from tools.selectors.tree import Literal, Name, Node, Operation
from tools.selectors.values import NUMERIC, Message, Value, cast, promoted, quotient

_COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_NARROW = ("byte", "short")
_INCOMPARABLE = Value("incomparable", None)


class _ThrownError(Exception):
    """ActiveMQ gives up on the whole selector."""


@dataclass(frozen=True)
class Model:
    message: Message
    departures: Set[Departure]

    def verdict(self, selector: Node) -> str:
        try:
            return {True: "T", False: "F", None: "U"}[self._truth(selector)]
        except _ThrownError:
            return "X"

    def _truth(self, node: Node) -> bool | None:
        match node:
            case Operation("AND" | "OR" as keyword, operands):
                return _join(map(self._truth, operands), decisive=keyword == "OR")
            case Operation("NOT", (operand,)):
                return _not(self._truth(operand))
            case Operation("BETWEEN", (value, low, high)):
                bounds = ((">=", low), ("<=", high))
                return _join((self._compare(value, *each) for each in bounds), decisive=False)
            case Operation("NOT BETWEEN", (value, low, high)):
                bounds = (("<", low), (">", high))
                return _join((self._compare(value, *each) for each in bounds), decisive=True)
            case Operation("NOT IN" | "NOT LIKE" | "IS NOT NULL" as keywords, operands):
                return _not(self._truth(Operation(keywords.replace("NOT ", ""), operands)))
            case Operation("IS NULL", (name,)):
                return self._value(name) is None
            case Operation("IN" | "LIKE" as keyword, (name, *literals)):
                texts = [each.value.content for each in literals if isinstance(each, Literal)]
                return self._test_string(self._value(name), keyword, texts)
            case Operation(symbol, (left, right)):
                return self._compare(left, symbol, right)
            case _:
                found = self._value(node)
                return None if found is None else found.content is True

    def _test_string(self, value: Value | None, keyword: str, texts: list[str]) -> bool | None:
        if value is None:
            return None
        if value.type != "string":
            return None if keyword == "IN" and Departure.NON_STRING_IN in self.departures else False
        if keyword == "IN":
            return value.content in texts
        return _regex(*texts).fullmatch(value.content) is not None

    def _compare(self, left_node: Node, symbol: str, right_node: Node) -> bool | None:
        is_equality = symbol in ("=", "<>")
        # What is not evaluated cannot throw.
        left = self._value(left_node)
        right = self._value(right_node) if left or is_equality else None
        if right is None and is_equality and Departure.NULL_EQUALITY in self.departures:
            return (left is None) == (symbol == "=")
        if left is None or right is None:
            return None
        pair = self._comparable(left, right, is_equality)
        if pair is None:
            return symbol == "<>" and Departure.UNLIKE_TYPES_DIFFER in self.departures
        return bool(_COMPARISONS[symbol](*pair))

    def _comparable(self, left: Value, right: Value, is_equality: bool) -> list[Any] | None:
        """What Python compares in their place, or None for unlike types."""
        if left.type not in NUMERIC or right.type not in NUMERIC:
            is_allowed = is_equality or Departure.ORDERED_STRINGS in self.departures
            is_like = left.type == right.type != _INCOMPARABLE.type
            return [left.content, right.content] if is_allowed and is_like else None
        is_narrower = right.type in _NARROW and NUMERIC.index(right.type) < NUMERIC.index(left.type)
        if is_narrower and Departure.NARROW_RIGHT_OPERAND in self.departures:
            return None
        is_double_first = (left.type, right.type) == ("double", "float")
        if is_double_first and Departure.DOUBLE_BEFORE_FLOAT in self.departures:
            raise _ThrownError
        common = promoted(left.type, right.type)
        pair = [cast(each.content, common).content for each in (left, right)]
        if Departure.TOTAL_ORDER in self.departures:
            return [
                (1,) if math.isnan(each) else (0, each, math.copysign(1, each)) for each in pair
            ]
        return pair

    def _value(self, node: Node) -> Value | None:
        match node:
            case Literal():
                is_small_long = node.value.type == "long" and node.value.content < 2**31
                if is_small_long and Departure.SUFFIX_IGNORED in self.departures:
                    return Value("int", node.value.content)
                return node.value
            case Name("JMSXGroupSeq") if Departure.GROUP_SEQUENCE_ZERO in self.departures:
                return self.message.get("JMSXGroupSeq") or Value("int", 0)
            case Name(name):
                return self.message.get(name)
            case Operation(sign, (operand,)):
                inner = self._value(operand)
                return inner and self._signed(sign, inner)
            case _:
                left = self._value(node.operands[0])
                right = left and self._value(node.operands[1])
                return left and right and self._calculate(left, node.operator, right)

    def _signed(self, sign: str, value: Value) -> Value | None:
        if value.type not in NUMERIC:
            if Departure.NON_NUMERIC_ARITHMETIC in self.departures:
                return value if sign == "+" else None
            return _INCOMPARABLE
        if sign == "+":
            return value
        if value.type in _NARROW and Departure.NARROW_NEGATION in self.departures:
            raise _ThrownError
        return cast(-value.content, promoted(value.type))

    def _calculate(self, left: Value, symbol: str, right: Value) -> Value | None:
        if left.type not in NUMERIC or right.type not in NUMERIC:
            if Departure.NON_NUMERIC_ARITHMETIC not in self.departures:
                return _INCOMPARABLE
            if symbol == "+" and left.type == "string":
                return Value("string", f"{left}{right}")
            raise _ThrownError
        common = promoted(left.type, right.type)
        if common == "float":
            common = "double" if Departure.DOUBLE_ARITHMETIC in self.departures else common
        elif symbol == "/" and Departure.DOUBLE_DIVISION in self.departures:
            common = "double"
        first, second = (cast(each.content, common).content for each in (left, right))
        if symbol != "/":
            return cast(_ARITHMETIC[symbol](first, second), common)
        if common in ("float", "double"):
            return cast(quotient(first, second), common)
        if second == 0:
            return None
        return cast(abs(first) // abs(second) * (1 if (first < 0) == (second < 0) else -1), common)


def _not(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _join(truths: Iterable[bool | None], *, decisive: bool) -> bool | None:
    otherwise: bool | None = not decisive
    for truth in truths:
        if truth is decisive:
            return decisive
        if truth is None:
            otherwise = None
    return otherwise


@cache
def _regex(pattern: str, escape: str | None = None) -> re.Pattern[str]:
    escaped = "{0}[%_{0}]|".format(re.escape(escape)) if escape else ""
    pieces = re.findall(escaped + ".", pattern, re.DOTALL)
    translated = ({"%": ".*", "_": "."}.get(piece, re.escape(piece[-1])) for piece in pieces)
    return re.compile("".join(translated), re.DOTALL)
