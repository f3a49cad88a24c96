"""MCAP files (https://mcap.dev/spec), with ROS 2 or ROS 1 messages."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from perception_io.recordings.storage.blocks import Block, Channel, DamageError, Message
from perception_io.recordings.storage.chunked import ChunkedStorage, sized, take

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX = range(2, 8)
RECORD = struct.Struct("<BQ")  # Opcode, length.
MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # Channel, log time.
CHUNK_HEAD = struct.Struct("<24xII")  # Checksum, length of the compression's name.
LOOSE_BLOCK_BYTES = 1 << 22


class McapStorage(ChunkedStorage):
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self._type_names: dict[int, str] = {}
        super().__init__(path, report)

    def _survey(self, file: BinaryIO) -> None:
        start = len(MAGIC)
        loose = None
        while True:
            file.seek(start)
            opcode, length = RECORD.unpack(file.read(RECORD.size))
            end = start + RECORD.size + length
            if opcode == CHUNK:
                checksum, name_length = CHUNK_HEAD.unpack(file.read(CHUNK_HEAD.size))
                compression = take(file, name_length).decode()
                (size,) = struct.unpack("<Q", file.read(8))
                self.blocks.append(Block(file.tell(), size, compression, checksum))
            if opcode == 0 or end > self.size:
                raise DamageError
            if opcode == FOOTER:
                return
            if opcode == MESSAGE_INDEX and self.blocks:
                body = memoryview(take(file, length))
                arrivals_ns = [time for (time,) in struct.iter_unpack("<Q8x", sized(body, 2)[0])]
                self.blocks[-1].note(struct.unpack_from("<H", body)[0], arrivals_ns)
            elif opcode == MESSAGE:  # Outside any chunk, as rosbag2's `fastwrite` preset leaves them.
                if loose is None or loose.offset + loose.size != start or loose.size > LOOSE_BLOCK_BYTES:
                    self.blocks.append(loose := Block(start, 0))
                channel, arrival_ns = MESSAGE_HEAD.unpack(file.read(MESSAGE_HEAD.size))
                loose.note(channel, [arrival_ns])
                loose.size = end - loose.offset
            elif opcode in (SCHEMA, CHANNEL):
                self._define(opcode, memoryview(take(file, length)))
            start = end

    def _unpack(self, records: memoryview) -> Iterator[Message]:
        end = 0
        while end < len(records):
            opcode, length = RECORD.unpack_from(records, end)
            start, end = end + RECORD.size, end + RECORD.size + length
            if opcode == 0 or end > len(records):
                raise DamageError("a record runs past the end")
            if opcode == MESSAGE:
                channel, arrival_ns = MESSAGE_HEAD.unpack_from(records, start)
                yield arrival_ns, channel, records[start + MESSAGE_HEAD.size : end]
            elif opcode in (SCHEMA, CHANNEL):
                self._define(opcode, records[start:end])

    def _define(self, opcode: int, body: memoryview) -> None:
        identifier, schema = struct.unpack_from("<HH", body)
        if opcode == SCHEMA:
            self._type_names[identifier] = str(sized(body, 2)[0], "utf-8")
        elif schema in self._type_names or schema == 0:
            topic, end = sized(body, 4)
            type_name, encoding = self._type_names.get(schema, "no type"), str(sized(body, end)[0], "utf-8")
            self.channels.setdefault(identifier, Channel.named(str(topic, "utf-8"), type_name, encoding))
