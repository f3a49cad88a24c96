"""What the virtual clock needs of a recording. Bags, videos and generated drives all provide it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Protocol

from perception_io.bags import Topic


class RecordLike(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def arrival_ns(self) -> int: ...
    def message(self) -> Any: ...


class Source(Protocol):
    @property
    def topics(self) -> Mapping[str, Topic]: ...
    @property
    def problems(self) -> list[str]: ...
    def messages(self, topics: Collection[str]) -> Iterator[RecordLike]: ...
