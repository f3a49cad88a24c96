"""What MCAP and ROS 1 bags share: a row of compressed chunks, each followed by a list of its messages."""

import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

from perception_io.limits import MAX_CHUNK_BYTES
from perception_io.recordings.storage.blocks import Block, DamageError, Message, Storage, decompress

DAMAGE = (DamageError, struct.error, KeyError, ValueError)


class ChunkedStorage(Storage):
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        self.size = path.stat().st_size
        with path.open("rb", buffering=1024) as file:
            try:
                self._survey(file)
            except DAMAGE:
                report("the file is cut off or damaged; everything before that point is read")
                if self.blocks:  # Its list of messages may be only partly there.
                    self.blocks[-1].counts.clear()
        self._look_inside()

    def _survey(self, file: BinaryIO) -> None:
        """Fill in `blocks` and `channels` from the records between chunks. Raises at any damage."""
        raise NotImplementedError

    def _unpack(self, records: memoryview) -> Iterator[Message]:
        """The messages among a chunk's records. Channel definitions that it passes are remembered."""
        raise NotImplementedError

    def read(self, block: Block, channels: Collection[int]) -> list[Message]:
        return sorted(
            (message for message in self._messages(block) if message[1] in channels), key=itemgetter(0)
        )

    def _look_inside(self) -> None:
        """Open only those chunks that have no list of messages, or may define a channel still unknown."""
        used = {channel for block in self.blocks for channel in block.counts}
        for block in self.blocks:
            if not block.counts or not used <= self.channels.keys():
                block.counts.clear()
                for arrival_ns, channel, _ in self._messages(block):
                    block.note(channel, [arrival_ns])
                used.update(block.counts)
        if not used <= self.channels.keys():
            self.report("some messages are on a topic whose definition is lost, and are skipped")

    def _messages(self, block: Block) -> Iterator[Message]:
        is_cut = block.offset + block.size > self.size
        try:
            size = min(block.size, self.size - block.offset)
            if size > MAX_CHUNK_BYTES:
                raise DamageError(f"it is larger than the limit of {MAX_CHUNK_BYTES:,} bytes")
            with self.path.open("rb", buffering=0) as file:
                file.seek(block.offset)
                records = decompress(file.read(size), block.compression)
            if block.checksum and not is_cut and zlib.crc32(records) != block.checksum:
                raise DamageError("its checksum is wrong")
            yield from self._unpack(memoryview(records))
        except DAMAGE as error:
            if not is_cut:
                self.report(f"the chunk at byte {block.offset:,} is damaged, and messages are lost: {error}")


def take(file: BinaryIO, size: int) -> bytes:
    data = file.read(size) if size <= MAX_CHUNK_BYTES else b""
    if len(data) < size:
        raise DamageError("a record runs past the end")
    return data


def sized(data: memoryview, at: int) -> tuple[memoryview, int]:
    """The bytes behind a 32-bit length, and where they end."""
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    if end > len(data):
        raise DamageError("a record runs past the end")
    return data[at + 4 : end], end
