"""ROS 1 bags, format 2.0 (https://wiki.ros.org/Bags/Format/2.0)."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, RecordType, read_uint32

from perception_io.messages.headers import NS_PER_S
from perception_io.recordings.storage.blocks import Block, Channel, DamageError, Message
from perception_io.recordings.storage.chunked import ChunkedStorage, StrictFile

MAGIC = b"#ROSBAG V2.0\n"


class Rosbag1Storage(ChunkedStorage):
    def _find_blocks(self, file: StrictFile) -> None:
        start = len(MAGIC)
        chunks_listed, chunks_promised = 0, None
        while start < self.size:
            file.seek(start)
            header, size = Header.read(file), read_uint32(file)
            opcode = header.get_uint8("op")
            if opcode == RecordType.CHUNK:
                size = size or self.size  # The length is filled in only when the chunk is closed.
                self.blocks.append(Block(file.tell(), size, header.get_string("compression")))
            start = file.tell() + size
            if opcode == RecordType.BAGHEADER and header.get_uint64("index_pos"):
                chunks_promised = header.get_uint32("chunk_count")
            elif opcode == RecordType.IDXDATA and self.blocks:
                stamps = struct.iter_unpack("<II4x", file.read(size))
                self.blocks[-1].count(header.get_uint32("conn"), [sec * NS_PER_S + ns for sec, ns in stamps])
            elif opcode == RecordType.CONNECTION:
                self._define(header, file)
            chunks_listed += opcode == RecordType.CHUNK_INFO
        if start > self.size or chunks_listed != chunks_promised:
            raise DamageError

    def _unpack(self, records: bytes) -> Iterator[Message]:
        file = io.BytesIO(records)
        while file.tell() < len(records):
            header, size = Header.read(file), read_uint32(file)
            opcode, end = header.get_uint8("op"), file.tell() + size
            if end > len(records):
                raise DamageError("a record runs past the end")
            if opcode == RecordType.MSGDATA:
                payload = memoryview(records)[file.tell() : end]
                yield header.get_time("time"), header.get_uint32("conn"), payload
            elif opcode == RecordType.CONNECTION:
                self._define(header, file)
            file.seek(end)

    def _define(self, header: Header, file: BinaryIO) -> None:
        file.seek(-4, io.SEEK_CUR)  # A connection's data, with its length, has the form of a header.
        channel = Channel.named(header.get_string("topic"), Header.read(file).get_string("type"), "ros1")
        self.channels.setdefault(header.get_uint32("conn"), channel)
