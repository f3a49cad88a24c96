"""rosbag2's sqlite3 files, of every schema version."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from perception_io.recordings.storage.blocks import Block, Channel, Message, Storage

MAGIC = b"SQLite format 3\0"
BLOCK_ROWS = 2048
ROWS = """
    SELECT timestamp, id, topic_id FROM messages
    WHERE id >= ? AND typeof(timestamp) = 'integer' ORDER BY id LIMIT ?
"""
CUT_OFF = "the database is cut off or damaged; everything before that point is read"


class SqliteStorage(Storage):
    """Rows are found by their id alone, since the index on time may be the part that is lost."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        super().__init__(path, report)
        try:
            with closing(self._connect()) as database:
                for key, *names in database.execute(
                    "SELECT id, name, type, serialization_format FROM topics"
                ):
                    self.channels[key] = Channel.named(*map(str, names))
                for arrival_ns, row, channel in database.execute(ROWS, (0, -1)):
                    if not self.blocks or row >= self.blocks[-1].offset + BLOCK_ROWS:
                        self.blocks.append(Block(row, 0))
                    self.blocks[-1].size = row + 1 - self.blocks[-1].offset
                    self.blocks[-1].note(channel, [arrival_ns])
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            report(CUT_OFF)

    def read(self, block: Block, channels: Collection[int]) -> Iterator[Message]:
        with closing(self._connect()) as database:
            try:
                rows = database.execute(ROWS, (block.offset, sum(block.counts.values()))).fetchall()
            except sqlite3.DatabaseError:
                self.report(CUT_OFF)
                return
            for arrival_ns, row, channel in sorted(row for row in rows if row[2] in channels):
                try:
                    found = database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
                except sqlite3.DatabaseError:
                    found = None
                if found and isinstance(found[0], bytes):
                    yield arrival_ns, channel, found[0]
                else:
                    self.report(CUT_OFF)

    def _connect(self) -> sqlite3.Connection:
        # `immutable` keeps SQLite from creating files beside the bag, but also from replaying a log.
        mode = "mode=rw" if unfinished_logs(self.path) else "immutable=1"
        database = sqlite3.connect(
            f"{self.path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False
        )
        database.execute("PRAGMA writable_schema = ON")  # Opens a file that is shorter than its header says.
        return database


def unfinished_logs(path: Path) -> list[Path]:
    """Logs that a killed recorder left. Opening the database replays them, so open only a copy."""
    logs = (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal"))
    return [log for log in logs if log.is_file() and log.stat().st_size]
