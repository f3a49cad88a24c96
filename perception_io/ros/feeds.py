"""Sensor topics as a worker meets them: unnamed, absent, silent, or shared with other workers."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

from rclpy.node import Node

from perception_io.errors import InputError
from perception_io.messages.headers import NS_PER_S
from perception_io.ros.exchange import FrameClaims
from perception_io.ros.ports import Inlet, Received, prepare

SETTLE_NS = NS_PER_S  # a topic is chosen by type only once discovery has had time to show any others
SILENT_NS = 2 * NS_PER_S
SHOWN_NS = 3 * NS_PER_S


def published_topics(node: Node, namespace: str = "/") -> dict[str, str]:
    """The type of each topic in `namespace` that has a publisher."""
    prefix = namespace.rstrip("/") + "/"
    return {
        name: types[0]
        for name, types in node.get_topic_names_and_types()
        if name.startswith(prefix) and node.count_publishers(name)
    }


class Feed(Inlet):
    """Follows `topic`, or where that is empty, the one that `choose` picks. `parameter` is how to set it."""

    def __init__(
        self,
        node: Node,
        topic: str,
        types: Collection[str],
        choose: Callable[[dict[str, str]], str],
        parameter: str,
        depth: int = 1,
    ) -> None:
        super().__init__(node, depth)
        prepare(types)
        self.topic = topic
        self._types, self._choose, self._parameter = types, choose, parameter
        self._fault = ""
        self._candidate = ""
        self._candidate_ns = self._heard_ns = time.monotonic_ns()

    def connect(self) -> None:
        try:
            self.topic = self.topic or self._settled_choice()
        except InputError as error:
            self._fault = str(error)
            return
        if self.topic and self.follow(self.topic, self._types):
            self._fault = ""
        else:
            kinds = " or ".join(name.rpartition("/")[2] for name in self._types)
            where = f" on {self._node.resolve_topic_name(self.topic)}" if self.topic else ""
            self._fault = f"nothing publishes {kinds}{where}; start the driver or set {self._parameter}"

    def take(self) -> Received | None:
        if received := super().take():
            self._heard_ns = received.arrival_ns
        return received

    @property
    def problem(self) -> str:
        """Why nothing arrives, if nothing does."""
        if time.monotonic_ns() - self._heard_ns < SILENT_NS:
            return ""
        return self._fault or f"{self.topic} is silent; `crosswalk check --live` looks for the cause"

    def _settled_choice(self) -> str:
        candidate, self._candidate = self._candidate, ""
        # Another namespace may be another vehicle.
        self._candidate = self._choose(published_topics(self._node, self._node.get_namespace()))
        if self._candidate != candidate:
            self._candidate_ns = time.monotonic_ns()
        return self._candidate if time.monotonic_ns() - self._candidate_ns >= SETTLE_NS else ""


class Frames:
    """One worker's share of a sensor's messages: always the newest, and none that another has taken."""

    def __init__(self, feed: Feed, claims: Path) -> None:
        self.feed, self._claims = feed, FrameClaims(claims)
        self._held: Received | None = None

    def wait(self, timeout_s: float) -> None:
        self.feed.wait(timeout_s)

    def fetch(self) -> None:
        """Copy the newest frame out of the middleware now, without claiming it."""
        self._held = self.feed.take() or self._held

    def take(self) -> Received | None:
        # Workers that wake together copy the frame one at a time, so that the first gets it sooner.
        with self._claims.locked():
            received, self._held = self.feed.take() or self._held, None
            is_ours = received and self._claims.claim(received.published_ns, received.sequence)
        return received if is_ours else None

    @property
    def dropped(self) -> int:
        return self._claims.dropped


class Refusals:
    """A context that swallows a bad message's error, counts it, and shows the latest reason for a while."""

    def __init__(self) -> None:
        self.count = 0
        self._reason, self._until_ns = "", 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InputError):
            self.count += 1
            self._reason, self._until_ns = f"refused a message: {error}", time.monotonic_ns() + SHOWN_NS
        return isinstance(error, InputError)

    @property
    def problem(self) -> str:
        return self._reason if time.monotonic_ns() < self._until_ns else ""
