"""MCAP files (https://mcap.dev/spec), with ROS 2 or ROS 1 messages."""

import io
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode

from perception_io.recordings.storage.blocks import Block, Channel, DamageError, Message
from perception_io.recordings.storage.chunked import ChunkedStorage, StrictFile

MAGIC = b"\x89MCAP0\r\n"
RECORD_HEAD = struct.Struct("<BQ")  # Opcode, length.
MESSAGE_HEAD_BYTES = 22
CHUNK_CHECKSUM_AT = 24
LOOSE_BLOCK_BYTES = 1 << 22


class McapStorage(ChunkedStorage):
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self._type_names = {0: "no type"}
        super().__init__(path, report)

    def _find_blocks(self, file: StrictFile) -> None:
        stream, loose = ReadDataStream(file), None
        for opcode, start, end in _spans(file, len(MAGIC), self.size):
            if opcode == Opcode.CHUNK:  # `mcap.Chunk` would load the data too.
                file.seek(CHUNK_CHECKSUM_AT, io.SEEK_CUR)
                checksum, compression, size = stream.read4(), stream.read_prefixed_string(), stream.read8()
                self.blocks.append(Block(file.tell(), size, compression, checksum))
            if end > self.size:
                break
            if opcode == Opcode.FOOTER:
                return
            if opcode == Opcode.MESSAGE_INDEX and self.blocks:
                index = mcap.MessageIndex.read(ReadDataStream(io.BytesIO(file.read(end - file.tell()))))
                self.blocks[-1].count(index.channel_id, [arrival_ns for arrival_ns, _ in index.records])
            elif opcode == Opcode.MESSAGE:  # Outside any chunk, as rosbag2's `fastwrite` preset leaves them.
                if not loose or loose.offset + loose.size != start or loose.size > LOOSE_BLOCK_BYTES:
                    self.blocks.append(loose := Block(start, 0))
                head = mcap.Message.read(stream, MESSAGE_HEAD_BYTES)
                loose.count(head.channel_id, [head.log_time])
                loose.size = end - loose.offset
            else:
                self._define(opcode, stream)
        raise DamageError

    def _unpack(self, records: bytes) -> Iterator[Message]:
        stream = ReadDataStream(file := io.BytesIO(records))
        for opcode, _, end in _spans(file, 0, len(records)):
            if end > len(records):
                raise DamageError("a record runs past the end")
            if opcode == Opcode.MESSAGE:  # Only its head is parsed, so that the payload is not copied.
                head = mcap.Message.read(stream, MESSAGE_HEAD_BYTES)
                yield head.log_time, head.channel_id, memoryview(records)[file.tell() : end]
            else:
                self._define(opcode, stream)

    def _define(self, opcode: int, stream: ReadDataStream) -> None:
        """Only the leading fields are parsed, so that damage in the unused rest loses no topic."""
        if opcode == Opcode.SCHEMA:
            schema = stream.read2()
            self._type_names[schema] = stream.read_prefixed_string()
        elif opcode == Opcode.CHANNEL:
            key, schema = stream.read2(), stream.read2()
            topic, encoding = stream.read_prefixed_string(), stream.read_prefixed_string()
            if schema in self._type_names:
                self.channels.setdefault(key, Channel.named(topic, self._type_names[schema], encoding))


def _spans(file: BinaryIO, start: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Each record's opcode, start and end, with `file` placed at its content."""
    while start < size:
        file.seek(start)
        opcode, length = RECORD_HEAD.unpack(file.read(RECORD_HEAD.size))
        if opcode == 0:
            raise DamageError("a record has no opcode")
        end = file.tell() + length
        yield opcode, start, end
        start = end
