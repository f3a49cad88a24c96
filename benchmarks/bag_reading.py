"""Reading and decoding a generated drive (720p bgr8 at 30 Hz, full scans at 10 Hz), beside rosbags.

The peer is rosbags' AnyReader with NumPy views and pypcd4. Files are read from the page cache.
"""

import tempfile
import time
from pathlib import Path

from pypcd4 import PointCloud
from rosbags.highlevel import AnyReader

from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from perception_io.clouds import decode_cloud
from perception_io.console import print_table
from perception_io.messages.conversion import typestore
from perception_io.messages.images import decode_image
from perception_io.messages.topics import IMAGE, POINT_CLOUD
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag

SECONDS = 3
OURS = {IMAGE: decode_image, POINT_CLOUD: decode_cloud}
PEERS = {
    IMAGE: lambda image: image.data.reshape(image.height, image.width, 3),
    POINT_CLOUD: PointCloud.from_msg,
}


def ours(path):
    with Bag(path) as bag:
        for record in bag.messages():
            OURS.get(record.type, id)(record.message())


def peer(path):
    with AnyReader([path], default_typestore=typestore()) as reader:
        for connection, _, data in reader.messages():
            PEERS.get(connection.msgtype, id)(reader.deserialize(data, connection.msgtype))


def best_ms_a_second(read, path):
    spent_s = []
    for _ in range(3):
        start_s = time.process_time()
        read(path)
        spent_s.append(time.process_time() - start_s)
    return 1e3 * min(spent_s) / SECONDS


def main():
    second = list(Drive(0, DriveSpec(duration_s=1, jpeg=False)).messages())
    rows = []
    for storage in ("mcap", "sqlite3", "mcap-zstd"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "drive")
            with BagWriter(path, storage) as writer:
                for repeat in range(SECONDS):
                    for record in second:
                        writer.write(
                            record.topic, record.type, record.arrival_ns + repeat * 10**9, record.fields
                        )
            our_ms, peer_ms = best_ms_a_second(ours, path), best_ms_a_second(peer, path)
        rows.append((storage, f"{our_ms:.1f}", f"{peer_ms:.1f}", f"{peer_ms / our_ms:.1f}"))
    print_table(["Storage", "Ours, ms a second", "rosbags", "Ratio"], rows)


if __name__ == "__main__":
    main()
