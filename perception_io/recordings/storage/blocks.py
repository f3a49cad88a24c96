"""What every container is reduced to: channels, and blocks of messages that can be read on their own."""

import bz2
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import lz4.frame
import zstandard

from perception_io.limits import MAX_CHUNK_BYTES
from perception_io.messages.headers import topic_name
from perception_io.messages.topics import TF_MESSAGE

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
Message = tuple[int, int, bytes | memoryview]
"""Arrival time in nanoseconds, channel id and payload."""


class DamageError(Exception):
    """The bytes here are not what the format prescribes."""


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str
    """`cdr` or `ros1`."""

    @classmethod
    def named(cls, topic: str, type_name: str, encoding: str) -> "Channel":
        """A channel with ROS 2's spelling of its names."""
        if type_name.count("/") == 1:
            type_name = type_name.replace("/", "/msg/")
        return cls(topic_name(topic), TF_MESSAGE if type_name == "tf/msg/tfMessage" else type_name, encoding)


@dataclass(slots=True)
class Block:
    offset: int
    size: int
    """With `offset`, where the block lies: in bytes, or for a database its first id and its messages."""
    compression: str = ""
    checksum: int = 0
    start_ns: float = math.inf
    end_ns: float = -math.inf
    counts: dict[int, int] = field(default_factory=dict)
    """Messages by channel id."""

    def count(self, channel: int, arrivals_ns: Collection[int]) -> None:
        if arrivals_ns:
            self.counts[channel] = self.counts.get(channel, 0) + len(arrivals_ns)
            self.start_ns = min(self.start_ns, min(arrivals_ns))
            self.end_ns = max(self.end_ns, max(arrivals_ns))


class Storage:
    """One open file of a bag. `report` is told of whatever could not be read."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path = path
        self.report = report
        self.channels: dict[int, Channel] = {}
        self.blocks: list[Block] = []

    def read(self, block: Block, channels: Collection[int]) -> Iterable[Message]:
        """The block's messages on these channels, in order of arrival."""
        raise NotImplementedError


def decompress(data: bytes | memoryview, compression: str) -> bytes | memoryview:
    """As much as can be unpacked, also from a stream that ends early."""
    try:
        if compression in ("", "none"):
            return data
        if compression == "zstd":
            stated = zstandard.frame_content_size(data)
            if stated > MAX_CHUNK_BYTES:
                raise DamageError(f"it unpacks to more than the limit of {MAX_CHUNK_BYTES:,} bytes")
            with zstandard.ZstdDecompressor().stream_reader(data) as stream:
                return stream.read(stated) if stated >= 0 else _read_limited(stream.read)
        if compression == "lz4":
            frames = lz4.frame.LZ4FrameDecompressor()
            pieces = iter([data])
            return _read_limited(
                lambda size: b"" if frames.eof else frames.decompress(next(pieces, b""), size)
            )
        if compression == "bz2":
            return bz2.BZ2Decompressor().decompress(data, MAX_CHUNK_BYTES)
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise DamageError(str(error)) from None
    raise DamageError(f"unknown compression {compression!r}")


def _read_limited(read: Callable[[int], bytes]) -> bytes:
    pieces, piece_bytes = [], 1 << 22
    while piece := read(piece_bytes):
        pieces.append(piece)
        if len(pieces) * piece_bytes > MAX_CHUNK_BYTES:
            raise DamageError(f"it unpacks to more than the limit of {MAX_CHUNK_BYTES:,} bytes")
    return b"".join(pieces)
