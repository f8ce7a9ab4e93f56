"""Writes a tree as text, with few parentheses so that precedence is put to the test."""

from random import Random

from tools.selectors.tree import Node, Operation

_PREDICATE, _SIGN, _ATOM = 3, 6, 7
_BINDING = {"OR": 1, "AND": 2, "+": 4, "-": 4, "*": 5, "/": 5}


def spell(node: Node, random: Random) -> str:
    def keywords(text: str) -> str:
        return random.choice([text, text, text.lower(), text.title()])

    def words(node: Node, binding_min: int) -> list[str]:
        if _binding(node) < binding_min or random.random() < 0.02:
            return ["(", *words(node, 0), ")"]
        if not isinstance(node, Operation):
            return [node.text]
        binding, operator = _binding(node), keywords(node.operator)
        first, *rest = node.operands
        if node.operator == "NOT" or binding == _SIGN:
            # ActiveMQ binds NOT as tightly as a sign, which syntax.py covers.
            return [operator, *words(first, _ATOM)]
        left = [*words(first, binding + (binding == _PREDICATE)), operator]
        match node.operator.removeprefix("NOT "), rest:
            case "BETWEEN", [low, high]:
                return [*left, *words(low, binding + 1), keywords("AND"), *words(high, binding + 1)]
            case "IN", _:
                return [*left, "(", ",".join(_texts(rest)), ")"]
            case "LIKE", _:
                return [*left, f" {keywords('ESCAPE')} ".join(_texts(rest))]
            case _:
                return left + [word for right in rest for word in words(right, binding + 1)]

    return random.choice([" ", " ", " ", "\t", "\r\n"]).join(words(node, 0))


def _texts(literals: list[Node]) -> list[str]:
    return [literal.text for literal in literals if not isinstance(literal, Operation)]


def _binding(node: Node) -> int:
    if not isinstance(node, Operation):
        return _ATOM
    if node.operator in ("+", "-") and len(node.operands) == 1:
        return _SIGN
    return _BINDING.get(node.operator, _PREDICATE)
