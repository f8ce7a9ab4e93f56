"""Texts at the edge of the grammar, which the generator never writes."""

from tools.selectors.values import Value

MESSAGE = {
    "n": Value("int", 2),
    "s": Value("string", "a"),
    "flag": Value("boolean", True),
    "a-b": Value("int", 1),
    "цена": Value("int", 1),
    "JMSType": Value("string", "car"),
    "JMSPriority": Value("int", 4),
}

# Each class has freshmq's verdict on MESSAGE, then ActiveMQ's, then its texts.
CLASSES: dict[str, tuple[str, str, list[str]]] = {
    "both accept": (
        "T",
        "T",
        [
            *["n=2", "n--2=4", "(n)+(1)=3", "NOT(n=3)", "NOT NOT flag", "s IN('a')", "\fn = 2\f"],
            *["n BETWEEN 1 AND 3 AND flag", "(n > 1) = TRUE", "N IS NULL", "n = 0X2"],
            "-9223372036854775808 < 0",
        ],
    ),
    "both refuse": (
        "R",
        "R",
        [
            *["", "n =", "= 2", "n == 2", "n != 2", "n = 2 AND", "(n = 2", "n = 2)", "n 2", "()"],
            *["s = 'a", "s IN ()", "s IN (1)", "s IN ('a',)", "'a' IN ('a')", "s LIKE s", "n IS 2"],
            *["s LIKE 'a' ESCAPE ''", "s LIKE 'a' ESCAPE 'ab'", "n BETWEEN 1", "n NOT = 2", "2"],
            *["'a'", "n + 1", "n > 'a'", "n < TRUE", "n BETWEEN 'a' AND 'b'", "NOT 2", "1 OR flag"],
            *["n = 09", "n = 0x", "n = 1e", "n = 2x", "a.b = 1", "and = 1", "n = 2 && flag"],
            *["n = NULL", "NULL = n"],
        ],
    ),
    "ActiveMQ binds NOT before a comparison": ("T", "F", ["NOT n = 3", "NOT s LIKE 'b'"]),
    "and so refuses NOT before an ordering": ("T", "R", ["NOT n > 3", "NOT s IN ('b')"]),
    "ActiveMQ lacks some of Java's literals": (
        "T",
        "R",
        [
            *["n = 2f", "n = 2.0D", "n = 0x2L", "n = 02L", "n = 0b10", "n < 1_000", "n > 0L"],
            "0xFFFFFFFFFFFFFFFF = -1",
        ],
    ),
    "ActiveMQ has no quoted or non-ASCII names": ("T", "R", ['"a-b" = 1', "цена = 1"]),
    "ActiveMQ refuses to equate unlike literals": ("F", "R", ["TRUE = 1"]),
    "ActiveMQ takes the least int for a long": ("T", "F", ["-2147483648 - 1 > 0"]),
    "ActiveMQ takes numbers out of range": (
        "R",
        "T",
        ["NOT (n = 9223372036854775808)", "n < 1e999"],
    ),
    "ActiveMQ checks fewer types": (
        "R",
        "F",
        ["JMSPriority", "JMSType > 1", "JMSPriority LIKE '4'", "'a' + 1 = 2"],
    ),
    "ActiveMQ extends the grammar": (
        "R",
        "T",
        [
            *["n % 2 = 0", "n = 2 /* two */", "REGEX('a', s)", "n = 2 = TRUE"],
            *["n + 1 IS NOT NULL", "'a' LIKE 'a'", "s + 'b' = 'ab'"],
        ],
    ),
}
