"""Seeded selectors and messages. Few values are in use, so that equal ones often meet."""

import math
from random import Random

from tools.selectors.tree import Literal, Name, Node, Operation
from tools.selectors.values import Message, Value, cast

_STRINGS = ["", "a", "A", "b", "ab", "aab", "abab", "a_b", "a%b", "a!b", "it's", "é𝄞b", "a\nb", "2"]
_CONTENTS: dict[str, list[object]] = {
    "boolean": [False, True],
    "byte": [-128, 0, 2, 7],
    "short": [-1, 1, 2, 32767],
    "int": [-(2**31), -1, 0, 1, 2, 3, 7, 100, 2**24 + 1, 2**31 - 1],
    "long": [-(2**63), -1, 0, 2, 7, 2**31, 2**53 + 1, 2**63 - 1],
    "float": [cast(each, "float").content for each in (0, 0.1, 0.1, 2, 2.5, 2**24, 3e38, math.nan)],
    "double": [-0.0, 0.0, 0.1, 0.1, 2.0, 2.5, 100.0, 2.0**53, 1e308, -math.inf, math.nan],
    "string": [*_STRINGS],
}
_NUMBERS = ["byte", "short", "int", "int", "int", "long", "long", "float", "double", "double"]

# The types that each property may have. A stray one fits every place, and is often wrong there.
_NUMERIC = {"n": ["int"], "N": _NUMBERS, "size": _NUMBERS, "$bid_2": ["float"], "ask": ["double"]}
_TEXTUAL = {"s": ["string"], "inStock": ["string"]}
_BOOLEAN = {"flag": ["boolean"], "_or": ["boolean"]}
_STRAY = {"x": [*_CONTENTS], "y": ["string", "string", "boolean", "int"]}

_NUMERIC_HEADERS = ["JMSPriority", "JMSTimestamp", "JMSExpiration", "JMSXDeliveryCount"]
_OPTIONAL_TEXTS = ["JMSType", "JMSCorrelationID", "JMSXGroupID", "JMSXUserID"]
_HEADER_TEXTS = ["PERSISTENT", "NON_PERSISTENT", "ID:a", "ID:ab"]


def message(random: Random) -> Message:
    failures = random.choice([0, 0, 1, 6])
    always = {
        "JMSDeliveryMode": Value("string", random.choice(_HEADER_TEXTS[:2])),
        "JMSMessageID": Value("string", random.choice(_HEADER_TEXTS[2:])),
        "JMSPriority": Value("int", random.randrange(10)),
        "JMSTimestamp": Value("long", random.choice([0, 100, 1_700_000_000_000])),
        "JMSExpiration": Value("long", random.choice([0, 7, 1_700_000_060_000])),
        "JMSXDeliveryCount": Value("int", failures + 1),
        "JMSRedelivered": Value("boolean", failures > 0),
    }
    optional = {name: Value("string", random.choice(_STRINGS[1:])) for name in _OPTIONAL_TEXTS}
    optional["JMSXGroupSeq"] = Value("int", random.choice([-1, 1, 2]))
    for name, types in (_NUMERIC | _TEXTUAL | _BOOLEAN | _STRAY).items():
        chosen = random.choice(types)
        optional[name] = Value(chosen, random.choice(_CONTENTS[chosen]))
    return always | {name: value for name, value in optional.items() if random.random() < 0.85}


def condition(random: Random, depth: int = 3) -> Node:
    match random.randrange(10) if depth else None:
        case 0 | 1:
            return _operation("AND", condition(random, depth - 1), condition(random, depth - 1))
        case 2 | 3:
            return _operation("OR", condition(random, depth - 1), condition(random, depth - 1))
        case 4:
            return _operation("NOT", condition(random, depth - 1))
        case _:
            return _predicate(random)


def _predicate(random: Random) -> Node:
    equality = random.choice(["=", "<>"])
    order = random.choice(["=", "<>", "<", "<=", ">", ">="])
    negation = random.choice(["", "NOT "])
    text = _name(random, *_TEXTUAL, *_TEXTUAL, *_OPTIONAL_TEXTS, "JMSDeliveryMode", "JMSMessageID")
    flag = _name(random, *_BOOLEAN, "JMSRedelivered")
    match random.randrange(16):
        case 0 | 1:
            return _operation(f"{negation}BETWEEN", *(_number(random, 1) for _ in range(3)))
        case 2:
            return _either_way(random, equality, text, _string(random))
        case 3:
            members = [_string(random) for _ in range(random.randint(1, 9))]
            return _operation(f"{negation}IN", text, *members)
        case 4 | 5:
            pattern = "".join(random.choices("aabb%%%__!.é𝄞", k=random.randrange(6)))
            escape = [_quoted(random.choice("!!!_%a"))] * random.randrange(2)
            return _operation(f"{negation}LIKE", text, _quoted(pattern), *escape)
        case 6:
            return _operation(f"IS {negation}NULL", random.choice([text, flag, Name("absent")]))
        case 7:
            truth = random.choice([False, True])
            literal = Literal(str(truth), Value("boolean", truth))
            return _one_of(random, flag, literal, _operation(equality, flag, literal))
        case 8:
            return _operation(order, _name(random, *_STRAY), _name(random, *_TEXTUAL, *_BOOLEAN))
        case 9:
            # freshmq compiles such a run into a set.
            watch_list = _operation("=", text, _string(random))
            for name in random.choices([text, text, text, Name("s")], k=random.randint(1, 4)):
                watch_list = _operation("OR", watch_list, _operation("=", name, _string(random)))
            return watch_list
        case 10:
            # The two kinds of floating point would seldom meet by chance.
            bid = Name("$bid_2")
            left = _one_of(random, bid, _operation(random.choice("+*/"), bid, _exact(random)))
            return _either_way(random, order, left, _number(random, 0))
        case _:
            return _operation(order, _number(random, 2), _number(random, 1))


def _number(random: Random, depth: int) -> Node:
    match random.randrange(0 if depth else 5, 12):
        case 0 | 1 | 2 | 3:
            operands = (_number(random, depth - 1), _number(random, depth - 1))
            return _operation(random.choice("+-*/"), *operands)
        case 4:
            return _operation(random.choice("--+"), _number(random, depth - 1))
        case 5 | 6:
            return _exact(random)
        case 7:
            text = random.choice(["0.0", ".1", "2.", "2.5", "25e-1", "1E2", "1.0e+308", "7.E0"])
            return Literal(text, Value("double", float(text)))
        case 8:
            return Name(random.choice([*_NUMERIC_HEADERS, "JMSXGroupSeq"]))
        case _:
            return _name(random, *_NUMERIC)


def _exact(random: Random) -> Literal:
    number = random.choice([0, 1, 1, 2, 2, 3, 7, 100, 2**24 + 1, 2**31 - 1, 2**32, 2**63 - 1])
    text = random.choice([f"{number}"] * 3 + [f"{number}L", f"0x{number:X}", f"0{number:o}"])
    if number == 0:
        text = "0"
    return Literal(text, Value("long" if number >= 2**31 or "L" in text else "int", number))


def _name(random: Random, *fitting: str) -> Name:
    return Name(random.choice([*_STRAY] if random.random() < 0.1 else fitting))


def _string(random: Random) -> Literal:
    return _quoted(random.choice(_STRINGS + _HEADER_TEXTS))


def _quoted(content: str) -> Literal:
    return Literal("'" + content.replace("'", "''") + "'", Value("string", content))


def _one_of(random: Random, *nodes: Node) -> Node:
    return random.choice(nodes)


def _either_way(random: Random, operator: str, *operands: Node) -> Operation:
    return _operation(operator, *random.sample(operands, len(operands)))


def _operation(operator: str, *operands: Node) -> Operation:
    return Operation(operator, operands)
