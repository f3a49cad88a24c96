"""The segmentation worker: a cloud in, and the same cloud out with a label on every point."""

import time
from concurrent import futures
from typing import Any

from perception_io.messages.conversion import header, serialize
from perception_io.messages.headers import NS_PER_S, stamp_ns
from perception_io.messages.topics import POINT_CLOUD
from perception_io.ros import realtime
from perception_io.ros.diagnostics import OK, WARN
from perception_io.ros.feeds import Frames, Refusals
from perception_io.ros.node import Job, Slots, WorkerNode
from perception_io.ros.ports import Outlet
from spvnas_pipeline.labelled import labelled_cloud
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.settings import SegmentationSettings

LONGEST_HOLD_NS = 5_000_000
TICK_S = 0.0003  # what the tracker takes to publish


class SegmentationJob(Job):
    """Computes in a thread of its own, which alone gives way to other work.

    The thread that takes and publishes keeps its priority, because it holds locks in shared memory
    that other processes wait for. `ticks` are the tracker's slots.
    """

    def __init__(
        self,
        node: WorkerNode,
        settings: SegmentationSettings,
        frames: Frames,
        output: str,
        ticks: Slots,
        idle: bool,
    ) -> None:
        self._node, self._settings, self._frames, self._idle = node, settings, frames, idle
        self._publisher = Outlet(node, output, POINT_CLOUD)
        self._ticks, self._working = ticks, False
        self._refusals = Refusals()
        self._pool = futures.ThreadPoolExecutor(1)

    def warm_up(self) -> None:
        others = realtime.threads()
        self._segmenter = self._pool.submit(self._load).result()
        self._computing = realtime.threads() - others  # with the kernels' own pool
        if self._segmenter.notice:
            self._node.get_logger().info(self._segmenter.notice)

    def request_cpu(self, cpu: int | None) -> dict[str, str]:
        computing = self._computing & realtime.threads()
        priority = realtime.run_last(computing) if self._idle else "ordinary"
        return {"pinned": realtime.pin(cpu, computing), "priority": priority}

    def connect(self) -> None:
        self._frames.feed.connect()

    def wait(self, timeout_s: float) -> None:
        self._frames.wait(timeout_s)

    def step(self) -> bool:
        received = self._frames.take()
        self._working = received is not None
        if received is None:
            return False
        with self._refusals:
            cdr = self._pool.submit(self._label, received.message()).result()
            # A subscriber needs milliseconds to take a cloud. Just after a tick, it has them to spare.
            now_ns = time.monotonic_ns()
            time.sleep(min(self._ticks.next_slot_ns(now_ns) - now_ns, LONGEST_HOLD_NS) / NS_PER_S + TICK_S)
            self._publisher.publish_cdr(cdr)
        return True

    def report(self) -> tuple[int, list[str], dict[str, object]]:
        # On a busy machine one scan can take seconds, and the feed has then merely not been read.
        silence = "" if self._working else self._frames.feed.problem
        problems = list(filter(None, [silence, self._refusals.problem]))
        figures: dict[str, object] = {"dropped_frames": self._frames.dropped, "refused": self._refusals.count}
        return WARN if problems else OK, problems, figures

    def _load(self) -> Segmenter:
        segmenter = Segmenter.from_settings(self._settings)
        segmenter.warm_up()
        return segmenter

    def _label(self, message: Any) -> bytes:
        stamped = {"header": header(stamp_ns(message.header), message.header.frame_id)}
        return bytes(serialize(POINT_CLOUD, stamped | labelled_cloud(self._segmenter, message)))
