"""A sample of an endless stream in fixed memory."""

from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Thinned(Generic[T]):
    """Cuts the stream into at most `capacity` equal stretches, and keeps the best item of each.

    When it is full, neighbouring stretches merge, so `capacity` must be even.
    """

    def __init__(self, capacity: int) -> None:
        self.count = 0
        self._capacity, self._stretch = capacity, 1
        self._kept: list[tuple[float, T]] = []

    def add(self, item: T, rank: float = 0.0) -> None:
        """The lowest rank is best, and the earliest of equals."""
        if self.count == self._capacity * self._stretch:
            pairs = zip(self._kept[::2], self._kept[1::2], strict=True)
            self._kept = [min(pair, key=lambda ranked: ranked[0]) for pair in pairs]
            self._stretch *= 2
        if self.count % self._stretch == 0:
            self._kept.append((rank, item))
        elif rank < self._kept[-1][0]:
            self._kept[-1] = rank, item
        self.count += 1

    def __iter__(self) -> Iterator[T]:
        return (item for _, item in self._kept)

    def __len__(self) -> int:
        return len(self._kept)
