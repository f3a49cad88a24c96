"""Reading ROS 2 and ROS 1 bags as one stream of records, in bounded memory."""

import heapq
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from perception_io.errors import InputError
from perception_io.recordings.source import Record, Topic
from perception_io.recordings.storage.blocks import Block, Storage
from perception_io.recordings.storage.files import open_storage, storage_files
from perception_io.recordings.storage.mcap import McapStorage

MAX_PROBLEMS = 20


class Bag:
    """A bag folder or a lone .mcap, .db3 or .bag file. Use it in a `with` block."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.topics: dict[str, Topic] = {}
        """Only those that have messages."""
        self.start_ns = self.end_ns = 0
        self.problems: list[str] = []
        """What could not be read. Damage inside a chunk is added when reading gets there."""
        self._blocks: list[tuple[Block, Storage]] = []
        self._stack = ExitStack()

    def __enter__(self) -> "Bag":
        with ExitStack() as self._stack:
            self._open()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.close()

    @property
    def types(self) -> dict[str, str]:
        """The type of each topic, as `choose_topic` takes them."""
        return {name: topic.type for name, topic in self.topics.items()}

    @property
    def is_mcap(self) -> bool:
        return any(isinstance(storage, McapStorage) for _, storage in self._blocks)

    def messages(self, topics: Collection[str] | None = None) -> Iterator[Record]:
        """The records on `topics`, or on all, in order of arrival across every file."""
        wanted = {
            (name, topic.type) for name, topic in self.topics.items() if topics is None or name in topics
        }
        heap: list[tuple[int, int, Record, Iterator[Record]]] = []

        def push_next(order: int, records: Iterator[Record]) -> None:
            if (record := next(records, None)) is not None:
                heapq.heappush(heap, (record.arrival_ns, order, record, records))

        def pop_until(until_ns: float) -> Iterator[Record]:
            while heap and heap[0][0] <= until_ns:
                _, order, record, records = heapq.heappop(heap)
                yield record
                push_next(order, records)

        # A block is read only when time reaches it, so only blocks that overlap are in memory together.
        for order, (block, storage) in enumerate(self._blocks):
            yield from pop_until(block.start_ns)
            push_next(order, _records(block, storage, wanted))
        yield from pop_until(float("inf"))

    def _open(self) -> None:
        storages = []
        for file in storage_files(self.path, self._report):
            report = partial(self._report, file=file)
            if storage := open_storage(file, self._scratch, report):
                storages.append(storage)
            else:
                report("the file is empty or not a bag, and is skipped")
        if not storages:
            raise InputError(f"{self.path}: not a bag; expected MCAP, sqlite3 or ROS 1 format 2.0")
        blocks = [(block, storage) for storage in storages for block in storage.blocks if block.counts]
        if not blocks and self.problems:
            raise InputError(f"{self.path}: no message can be read; {self.problems[0]}")
        self._blocks = sorted(blocks, key=lambda entry: entry[0].start_ns)
        self.start_ns = int(min((block.start_ns for block, _ in blocks), default=0))
        self.end_ns = int(max((block.end_ns for block, _ in blocks), default=0))
        counts: Counter[tuple[str, str]] = Counter()
        for block, storage in blocks:
            for key in block.counts.keys() & storage.channels.keys():
                counts[storage.channels[key][:2]] += block.counts[key]
        for (name, type_name), count in counts.most_common():
            if self.topics.setdefault(name, Topic(name, type_name, count)).type != type_name:
                self._report(f"{name} also has {count} messages of type {type_name}, which are skipped")

    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="bag-")))

    def _report(self, problem: str, file: Path | None = None) -> None:
        problem = f"{file.name}: {problem}" if file else problem
        if problem not in self.problems and len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)


def _records(block: Block, storage: Storage, wanted: set[tuple[str, str]]) -> Iterator[Record]:
    known = block.counts.keys() & storage.channels.keys()
    channels = {key: storage.channels[key] for key in known if storage.channels[key][:2] in wanted}
    for arrival_ns, key, payload in storage.read(block, channels) if channels else ():
        topic, type_name, encoding = channels[key]
        yield Record(topic, type_name, arrival_ns, payload, encoding)
