"""Java's values, as messages carry them and selectors calculate with them."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

# From the narrowest to the widest.
NUMERIC = ("byte", "short", "int", "long", "float", "double")


class Value(NamedTuple):
    type: str
    content: Any

    def __str__(self) -> str:
        """As Java's `valueOf` reads it."""
        if self.type in ("float", "double"):
            return repr(self.content).replace("inf", "Infinity").replace("nan", "NaN")
        return str(self.content)


# Headers and properties by their JMS names. What is absent is null.
Message = Mapping[str, Value]


def cast(number: float, to: str) -> Value:
    """Wrap or round a number into one of the types that Java calculates in."""
    match to:
        case "int":
            return Value(to, ctypes.c_int32(int(number)).value)
        case "long":
            return Value(to, ctypes.c_int64(int(number)).value)
        case "float":
            return Value(to, ctypes.c_float(number).value)
        case _:
            return Value(to, float(number))


def promoted(*types: str) -> str:
    return max("int", *types, key=NUMERIC.index)


def quotient(left: float, right: float) -> float:
    """IEEE 754 division, which Python refuses for a divisor of zero."""
    return left / right if right else left * math.copysign(math.inf, right)
