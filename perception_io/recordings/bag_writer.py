"""Writing ROS 2 bags without ROS."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from perception_io.messages.conversion import serialize, typestore
from perception_io.messages.topics import TF_STATIC
from perception_io.outputs import replacing

_UNSET = interfaces.QosTime(0, 0)
# Without this, `ros2 bag play` publishes static transforms in a way that tf2's listeners cannot receive.
LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """A bag folder that appears when the `with` block succeeds.

    The default, sqlite3 with version 8 metadata, opens in the most ROS 2 distributions.
    """

    def __init__(
        self, path: Path | str, storage: Literal["sqlite3", "mcap", "mcap-zstd"] = "sqlite3"
    ) -> None:
        self.path = Path(path)
        self._storage = storage
        self._connections: dict[str, interfaces.Connection] = {}

    def __enter__(self) -> "BagWriter":
        with ExitStack() as stack:
            plugin = StoragePlugin.SQLITE3 if self._storage == "sqlite3" else StoragePlugin.MCAP
            self._writer = Writer(stack.enter_context(replacing(self.path)), version=8, storage_plugin=plugin)
            if self._storage == "mcap-zstd":
                self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
            stack.enter_context(self._writer)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, topic: str, type: str, arrival_ns: int, fields: Any) -> None:
        """Add a message, given as a nested dict or as a message object that was read from a bag."""
        self.write_cdr(topic, type, arrival_ns, serialize(type, fields))

    def write_cdr(self, topic: str, type: str, arrival_ns: int, cdr: bytes | memoryview) -> None:
        if topic not in self._connections:
            qos = [LATCHED] if topic.endswith(TF_STATIC) else []
            self._connections[topic] = self._writer.add_connection(
                topic, type, typestore=typestore(), offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], int(arrival_ns), cdr)
