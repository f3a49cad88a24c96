"""A source of records, and what it yields. Bags, footage and generated drives are all sources."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from perception_io.errors import InputError
from perception_io.messages.conversion import deserialize, typestore
from perception_io.recordings.storage.blocks import ZSTD_MAGIC, DamageError, decompress


class Topic(NamedTuple):
    name: str
    type: str
    count: int  # type: ignore[assignment]  # Hides tuple.count.


@dataclass(slots=True)
class Record:
    """A message as recorded. Nothing is decoded until it is asked for."""

    topic: str
    type: str
    arrival_ns: int
    payload: bytes | memoryview
    encoding: str = "cdr"

    @property
    def cdr(self) -> bytes | memoryview:
        """The message as ROS 2 sends it."""
        if self.encoding == "ros1":
            try:
                return typestore().ros1_to_cdr(self.payload, self.type)
            except Exception as error:  # As in `deserialize`.
                raise InputError(f"the bytes are not a valid ROS 1 {self.type} ({error})") from None
        if self.encoding != "cdr":
            raise InputError(f"{self.topic} is serialised as {self.encoding!r}, not as a ROS message")
        try:  # CDR begins with a zero, so rosbag2's per-message compression cannot be mistaken for it.
            return decompress(self.payload, "zstd" if self.payload[:4] == ZSTD_MAGIC else "")
        except DamageError as error:
            raise InputError(f"the compressed message is damaged ({error})") from None

    def message(self) -> Any:
        return deserialize(self.type, self.cdr)


class RecordLike(Protocol):
    """A `Record`, or a message that was made in memory."""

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
    def types(self) -> Mapping[str, str]: ...
    @property
    def problems(self) -> list[str]: ...
    def messages(self, topics: Collection[str]) -> Iterator[RecordLike]: ...
