"""Subscriptions that are read when the reader chooses, and publishers of plain dictionaries."""

import importlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from perception_io.messages.conversion import deserialize, serialize

CLOCK = ("/clock", "rosgraph_msgs/msg/Clock")


def message_class(type_name: str) -> Any:
    """The class of `package/msg/Name`. ImportError if that package is not installed."""
    package, _, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def prepare(type_names: Iterable[str]) -> None:
    """Import the types and generate their decoders now, and not when the first message waits."""
    for type_name in type_names:
        message_class(type_name)
        deserialize(type_name, serialize(type_name, {}))


def qos(depth: int, reliable: bool = True, latched: bool = False) -> QoSProfile:
    """Keeps the newest `depth` messages, so that neither side ever waits for the other."""
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


class Offer(NamedTuple):
    node: str
    type: str
    reliable: bool
    latched: bool


def offered(node: Node, topic: str) -> list[Offer]:
    """What each publisher of `topic` offers."""
    return [
        Offer(
            publisher.node_name,
            publisher.topic_type,
            publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
            publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        )
        for publisher in node.get_publishers_info_by_topic(topic)
    ]


class Received(NamedTuple):
    """A record as it came off the wire. Nothing is decoded until it is asked for."""

    topic: str
    type: str
    cdr: bytes
    arrival_ns: int = 0
    """On the monotonic clock."""
    published_ns: int = 0
    """On the publisher's system clock."""
    sequence: int = 0
    """The publisher's count; 0 on Humble."""

    def message(self) -> Any:
        """Arrays are views of `cdr`. For the sensor types, whose layout is the same in every distribution."""
        return deserialize(self.type, self.cdr)

    def native(self) -> Any:
        """As rclpy decodes it, which takes three times as long."""
        return deserialize_message(self.cdr, message_class(self.type))


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> Any:
        return False


class Inlet:
    """A subscription that the executor leaves alone.

    An executor spends about 0.4 ms of Python on each message, at a moment of its own choosing, and
    holds the interpreter lock meanwhile. Taking messages in the slot costs a tenth and disturbs nothing.
    """

    def __init__(self, node: Node, depth: int) -> None:
        self._node, self._depth = node, depth
        self._subscription: Any = None
        self._terms = ("", "", False, False)
        context: Any = node.context.handle
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, context)

    def open(self, topic: str, type_name: str, reliable: bool = False, latched: bool = False) -> "Inlet":
        """Subscribe on these terms, unless they already hold."""
        if self._terms != (topic, type_name, reliable, latched):
            if self._subscription:
                self._node.destroy_subscription(self._subscription)
            self._subscription = self._node.create_subscription(
                message_class(type_name),
                topic,
                lambda _: None,
                qos(self._depth, reliable, latched),
                callback_group=_NeverExecuted(),
            )
            self._terms = (topic, type_name, reliable, latched)
        return self

    def follow(self, topic: str, type_names: Collection[str]) -> bool:
        """Subscribe with the type and the best QoS that the publishers offer. False if there are none.

        A reliable publisher's large messages then survive lost fragments.
        """
        offers = [offer for offer in offered(self._node, topic) if offer.type in type_names]
        if offers:
            _, types, reliable, latched = zip(*offers, strict=True)
            self.open(topic, min(types), all(reliable), all(reliable) and all(latched))
        return bool(offers)

    def take(self) -> Received | None:
        """The oldest waiting message."""
        if not self._subscription:
            return None
        with self._subscription.handle:
            taken = self._subscription.handle.take_message(self._subscription.msg_type, True)
        if taken is None:
            return None
        cdr, info = taken
        queued_ns = max(time.time_ns() - info["received_timestamp"], 0) if info["received_timestamp"] else 0
        sequence = info.get("publication_sequence_number") or 0
        return Received(
            *self._terms[:2], cdr, time.monotonic_ns() - queued_ns, info["source_timestamp"], sequence
        )

    def drain(self) -> Iterator[Received]:
        """The waiting messages. A flood cannot hold the caller for more than one queue's worth."""
        for _ in range(self._depth):
            if (received := self.take()) is None:
                return
            yield received

    def wait(self, timeout_s: float) -> None:
        """Sleep until a message waits."""
        if not self._subscription:
            time.sleep(timeout_s)
            return
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscription.handle)
        self._wait_set.wait(round(timeout_s * 1e9))


class Outlet:
    """A reliable publisher, which reliable and best-effort subscribers both match."""

    def __init__(self, node: Node, topic: str, type_name: str, depth: int = 1, latched: bool = False) -> None:
        prepare([type_name])
        self._type, kind = type_name, message_class(type_name)
        self._publisher = node.create_publisher(kind, topic, qos(depth, latched=latched))
        # Humble's Range ends before the last field of later distributions, a float32.
        lacks_variance = kind.__name__ == "Range" and not hasattr(kind, "variance")
        self._end = -4 if lacks_variance else None

    @property
    def subscribers(self) -> int:
        return int(self._publisher.get_subscription_count())

    def publish(self, fields: Mapping[str, Any]) -> None:
        """Send a message given as nested dictionaries."""
        self.publish_cdr(serialize(self._type, fields)[: self._end])

    def publish_cdr(self, cdr: bytes | memoryview) -> None:
        self._publisher.publish(bytes(cdr))
