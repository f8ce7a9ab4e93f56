"""Each way in which ActiveMQ Classic evaluates a selector otherwise than JMS and freshmq do."""

from enum import Enum


class Departure(Enum):
    NULL_EQUALITY = "`a = b` is false if only `b` is null, and true if both are"
    UNLIKE_TYPES_DIFFER = "`<>` is true between unlike types"
    NARROW_RIGHT_OPERAND = "a byte or short to the right of a wider number is an unlike type"
    DOUBLE_BEFORE_FLOAT = "comparing a double on the left with a float on the right throws"
    TOTAL_ORDER = "NaN equals itself and exceeds every number, and -0.0 is below 0.0"
    ORDERED_STRINGS = "`<` and `>` order two string or two boolean properties"
    DOUBLE_DIVISION = "whole numbers are divided as doubles"
    DOUBLE_ARITHMETIC = "floats are calculated as doubles"
    SUFFIX_IGNORED = "a small literal with `L` is an int"
    NARROW_NEGATION = "negating a byte or short throws"
    NON_NUMERIC_ARITHMETIC = "arithmetic on a string or boolean concatenates, throws or is null"
    NON_STRING_IN = "`IN` is unknown for what is not a string"
    GROUP_SEQUENCE_ZERO = "an absent `JMSXGroupSeq` is 0"
