"""rosbag2's sqlite3 files, of every schema version. `rosbags` cannot open one that is cut off."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from perception_io.recordings.storage.blocks import Block, Channel, Message, Storage

MAGIC = b"SQLite format 3\0"
BLOCK_MESSAGES = 2048
TOPICS = "SELECT id, name, type, serialization_format FROM topics"
ARRIVALS = """
    SELECT timestamp, id, topic_id FROM messages
    WHERE id >= ? AND typeof(timestamp) = 'integer' ORDER BY id LIMIT ?
"""
CUT_OFF = "the database is cut off or damaged; everything before that point is read"


class SqliteStorage(Storage):
    """Messages are found by their id alone, since the index on time may be the part that is lost."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        try:
            with closing(self._connect()) as database:
                for key, *names in database.execute(TOPICS):
                    self.channels[key] = Channel.named(*map(str, names))
                for arrival_ns, number, channel in database.execute(ARRIVALS, (0, -1)):
                    if not self.blocks or number >= self.blocks[-1].offset + BLOCK_MESSAGES:
                        self.blocks.append(Block(number, 0))
                    self.blocks[-1].size += 1
                    self.blocks[-1].count(channel, [arrival_ns])
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            report(CUT_OFF)

    def read(self, block: Block, channels: Collection[int]) -> Iterator[Message]:
        with closing(self._connect()) as database:
            try:
                entries = database.execute(ARRIVALS, (block.offset, block.size)).fetchall()
            except sqlite3.DatabaseError:
                self.report(CUT_OFF)
                return
            for arrival_ns, number, channel in sorted(entry for entry in entries if entry[2] in channels):
                try:
                    found = database.execute("SELECT data FROM messages WHERE id = ?", (number,)).fetchone()
                except sqlite3.DatabaseError:
                    found = None
                if found and isinstance(found[0], bytes):
                    yield arrival_ns, channel, found[0]
                else:
                    self.report(CUT_OFF)

    def _connect(self) -> sqlite3.Connection:
        # `immutable` keeps SQLite from creating files beside the bag, but also from replaying a log.
        mode = "mode=rw" if unfinished_logs(self.path) else "immutable=1"
        uri = f"{self.path.resolve().as_uri()}?{mode}"
        database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema = ON")  # Opens a file that is shorter than its header says.
        return database


def unfinished_logs(path: Path) -> list[Path]:
    """Logs that a killed recorder left. Opening the database replays them, so open only a copy."""
    logs = (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal"))
    return [log for log in logs if log.is_file() and log.stat().st_size]
