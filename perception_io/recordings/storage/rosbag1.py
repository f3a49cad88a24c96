"""ROS 1 bags, format 2.0 (https://wiki.ros.org/Bags/Format/2.0)."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from perception_io.messages.headers import NS_PER_S
from perception_io.recordings.storage.blocks import Block, Channel, DamageError, Message
from perception_io.recordings.storage.chunked import ChunkedStorage, sized, take

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, BAG_HEADER, INDEX, CHUNK, CHUNK_INFO, CONNECTION = (bytes([opcode]) for opcode in range(2, 8))


class Rosbag1Storage(ChunkedStorage):
    def _survey(self, file: BinaryIO) -> None:
        start = len(MAGIC)
        chunks_listed, chunks_promised = 0, None
        while start < self.size:
            file.seek(start)
            header = _fields(memoryview(take(file, _integer(take(file, 4)))))
            size, opcode = _integer(take(file, 4)), header[b"op"]
            if opcode == CHUNK:
                size = size or self.size  # The length is filled in only when the chunk is closed.
                self.blocks.append(Block(file.tell(), size, header[b"compression"].decode()))
            start = file.tell() + size
            if opcode == BAG_HEADER and _integer(header[b"index_pos"]):
                chunks_promised = _integer(header[b"chunk_count"])
            elif opcode == INDEX and self.blocks:
                entries = struct.iter_unpack("<II4x", take(file, size))
                self.blocks[-1].note(_integer(header[b"conn"]), [sec * NS_PER_S + ns for sec, ns in entries])
            elif opcode == CONNECTION:
                self._define(header, memoryview(take(file, size)))
            chunks_listed += opcode == CHUNK_INFO
        if start > self.size or chunks_listed != chunks_promised:
            raise DamageError

    def _unpack(self, records: memoryview) -> Iterator[Message]:
        end = 0
        while end < len(records):
            head, end = sized(records, end)
            body, end = sized(records, end)
            header = _fields(head)
            if header[b"op"] == MESSAGE:
                sec, nanosec = struct.unpack("<II", header[b"time"])
                yield sec * NS_PER_S + nanosec, _integer(header[b"conn"]), body
            elif header[b"op"] == CONNECTION:
                self._define(header, body)

    def _define(self, header: dict[bytes, bytes], body: memoryview) -> None:
        channel = Channel.named(header[b"topic"].decode(), _fields(body)[b"type"].decode(), "ros1")
        self.channels.setdefault(_integer(header[b"conn"]), channel)


def _fields(data: memoryview) -> dict[bytes, bytes]:
    fields, end = {}, 0
    while end < len(data):
        entry, end = sized(data, end)
        name, _, value = bytes(entry).partition(b"=")
        fields[name] = value
    return fields


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little")
