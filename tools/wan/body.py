"""The load's bodies, which can be recognised on the wire whatever the protocol around them."""

import re
import time

BODY_BYTES = 1000
_MARK = b"<wan-load>"
_DIGITS = 10
_HEAD = re.compile(_MARK + rb"(\d{%d})" % _DIGITS)


def body(number: int) -> bytes:
    return (_MARK + b"%0*d" % (_DIGITS, number)).ljust(BODY_BYTES, b".")


def number_of(body: bytes) -> int | None:
    found = _HEAD.match(body)
    return int(found[1]) if found else None


class Tap:
    """Watches one direction of a link."""

    def __init__(self) -> None:
        #: For each slice: when it arrived, its size, and the bodies whose head it completed.
        self.slices: list[tuple[float, int, list[int]]] = []
        self._tail = b""

    def __call__(self, data: bytes) -> None:
        joined = self._tail + data
        self.slices.append((time.monotonic(), len(data), [*map(int, _HEAD.findall(joined))]))
        self._tail = joined[1 - len(_MARK) - _DIGITS :]

    def between(self, start: float, end: float) -> tuple[int, list[int]]:
        """Return the bytes, and the numbers of the bodies."""
        within = [each for each in self.slices if start <= each[0] < end]
        return sum(size for _, size, _ in within), [n for *_, numbers in within for n in numbers]
