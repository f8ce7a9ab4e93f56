"""One direction of a path: a buffer, then the narrow part, then the delay. It reads no clock."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Shape:
    #: Bytes a second.
    rate: float
    #: Seconds, one way.
    delay: float
    #: Bytes that may wait for the narrow part.
    buffer: int = 256_000


class Lane(Generic[Item]):
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._delay = shape.delay
        #: When the narrow part will have passed all that it has been given.
        self._free_at = float("-inf")
        #: With when each leaves the narrow part, and after that with when it arrives.
        self._waiting: deque[tuple[float, Item]] = deque()
        self._flying: deque[tuple[float, Item]] = deque()

    def wait_for_room(self, now: float, size: int) -> float:
        """Return the seconds until the buffer has room for `size` bytes."""
        return max(0.0, self._free_at - now - (self._shape.buffer - size) / self._shape.rate)

    def put(self, now: float, size: int, item: Item) -> None:
        self._free_at = max(now, self._free_at) + size / self._shape.rate
        self._waiting.append((self._free_at, item))

    def set_delay(self, now: float, delay: float) -> None:
        """It applies to what leaves the narrow part from now on. Nothing overtakes."""
        self._depart(now)
        self._delay = delay

    def next_due(self) -> float | None:
        if self._flying:
            return self._flying[0][0]
        return self._waiting[0][0] + self._delay if self._waiting else None

    def take(self, now: float) -> list[tuple[float, Item]]:
        """Return what has arrived, with when it did."""
        self._depart(now)
        arrived = []
        while self._flying and self._flying[0][0] <= now:
            arrived.append(self._flying.popleft())
        return arrived

    def _depart(self, now: float) -> None:
        while self._waiting and self._waiting[0][0] <= now:
            left, item = self._waiting.popleft()
            ahead = self._flying[-1][0] if self._flying else left
            self._flying.append((max(ahead, left + self._delay), item))
