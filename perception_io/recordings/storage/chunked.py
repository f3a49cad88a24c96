"""What MCAP and ROS 1 bags share: a sequence of compressed chunks, each followed by its index."""

import io
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from pathlib import Path

from mcap.exceptions import McapError
from rosbags.rosbag1 import ReaderError

from perception_io.limits import MAX_CHUNK_BYTES
from perception_io.recordings.storage.blocks import Block, DamageError, Message, Storage, decompress

DAMAGE = (DamageError, McapError, ReaderError, struct.error, ValueError)


class StrictFile(io.BufferedReader):
    """Gives as many bytes as a record states or raises, so that a damaged length costs no memory."""

    def read(self, size: int | None = None) -> bytes:
        if size is None or size > MAX_CHUNK_BYTES or len(data := super().read(size)) < size:
            raise DamageError("a record runs past the end")
        return data


class ChunkedStorage(Storage):
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        self.size = path.stat().st_size
        with StrictFile(io.FileIO(path), 1024) as file:
            try:
                self._find_blocks(file)
            except DAMAGE:
                report("the file is cut off or damaged; everything before that point is read")
                if self.blocks:  # Its index may be incomplete.
                    self.blocks[-1].counts.clear()
        self._index_remaining_chunks()

    def _find_blocks(self, file: StrictFile) -> None:
        """Fill in `blocks` and `channels` from the records between chunks. Raises at any damage."""
        raise NotImplementedError

    def _unpack(self, records: bytes) -> Iterator[Message]:
        """The messages among a chunk's records. Channel definitions among them are kept."""
        raise NotImplementedError

    def read(self, block: Block, channels: Collection[int]) -> list[Message]:
        return sorted(
            (message for message in self._messages(block) if message[1] in channels), key=itemgetter(0)
        )

    def _index_remaining_chunks(self) -> None:
        """Open only those chunks that have no index, or may define a channel still unknown."""
        used = {channel for block in self.blocks for channel in block.counts}
        for block in self.blocks:
            if not block.counts or not used <= self.channels.keys():
                block.counts.clear()
                for arrival_ns, channel, _ in self._messages(block):
                    block.count(channel, [arrival_ns])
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
            yield from self._unpack(bytes(records))
        except DAMAGE as error:
            if not is_cut:
                self.report(f"the chunk at byte {block.offset:,} is damaged, and messages are lost: {error}")
