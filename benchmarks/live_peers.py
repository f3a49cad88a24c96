"""The processes that stand around the graph in `live.py`. Each runs until SIGTERM.

driver SPEC   sensors of a generated vehicle that stands 20 m before a crossing; SPEC is JSON
timer         a plain 5 ms rclpy timer that publishes a Range
subscriber A  an ordinary node that takes the distance and the labelled clouds; A is tuned or default

The last two print a JSON line at the end, with times in nanoseconds on the system clock.
"""

import heapq
import itertools
import json
import signal
import struct
import sys
import threading
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2, Range

from perception_io.system import keep_large_buffers

PERIOD_NS = 5_000_000
SWEEP_NS = 60_000_000  # how old a scan's stamp is when it is published
DISTINCT = 11  # messages that each sensor cycles through, so that its picture is not frozen


def driver(node, stop, spec):
    from crosswalk_tracker.lab.simulation.drive import Drive
    from crosswalk_tracker.lab.simulation.spec import DriveSpec
    from perception_io.ros.ports import message_class, qos

    keep_large_buffers()  # as a driver in C++ would reuse its buffers
    spec = json.loads(spec)
    speed_up = spec.pop("speed_up", 1)
    standing = {"speed_kmh": 0, "crossings_m": (20,), "pitching_deg": 0, "cars": 0, "jpeg": False}
    # 29.97 Hz drifts through every phase of the slots, where 30 Hz would meet only three.
    drive = Drive(0, DriveSpec(**standing | {"camera_hz": 29.97} | spec))
    rates_hz = {"camera": drive.spec.camera_hz, "lidar": drive.spec.lidar_hz, "odom": 50}
    streams = []
    for topic, type_name in drive.types.items():
        payloads = [bytes(record.cdr) for record in itertools.islice(drive.messages([topic]), DISTINCT)]
        rate_hz = rates_hz.get(topic.split("/")[1])
        publisher = node.create_publisher(
            message_class(type_name), topic, qos_profile_sensor_data if rate_hz else qos(1, latched=True)
        )
        if rate_hz:
            age_ns = SWEEP_NS if "lidar" in topic else 0
            streams.append((publisher, itertools.cycle(payloads), round(1e9 / rate_hz / speed_up), age_ns))
        else:
            publisher.publish(payloads[0])
    due = [(time.time_ns() + index * 1_700_000, index) for index in range(len(streams))]
    while not stop.is_set():
        due_ns, index = due[0]
        publisher, payloads, period_ns, age_ns = streams[index]
        # The stamp is written ahead of time, so that the time of a copy is not taken for latency.
        due_ns = max(due_ns, time.time_ns())
        payload = memoryview(next(payloads))
        stamped = b"".join([payload[:4], struct.pack("<iI", *divmod(due_ns - age_ns, 10**9)), payload[12:]])
        time.sleep(max(due_ns - time.time_ns(), 0) / 1e9)
        publisher.publish(stamped)
        heapq.heapreplace(due, (max(due[0][0] + period_ns, time.time_ns()), index))


def timer(node, stop):
    publisher, ticks, due_ns = node.create_publisher(Range, "plain", 10), [], None

    def tick():
        nonlocal due_ns
        now_ns = time.time_ns()
        if due_ns:
            ticks.append((now_ns, now_ns - due_ns))
        due_ns = now_ns + plain.time_until_next_call()
        publisher.publish(Range())

    plain = node.create_timer(PERIOD_NS / 1e9, tick)
    spin(node, stop)
    print(json.dumps(ticks))


def subscriber(node, stop, allocator):
    if allocator == "tuned":
        keep_large_buffers()
    distances, clouds = [], []
    node.create_subscription(
        Range,
        "/crosswalk/distance",
        lambda m: distances.append((time.time_ns(), m.range)),
        qos_profile_sensor_data,
    )
    node.create_subscription(
        PointCloud2,
        "/spvnas/points",
        lambda m: clouds.append((time.time_ns(), m.width)),
        qos_profile_sensor_data,
    )
    spin(node, stop)
    print(json.dumps({"distances": distances, "clouds": clouds}))


def spin(node, stop):
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    wake = node.create_timer(1.0, lambda: None)  # lets the signal handler run when nothing arrives
    while not stop.is_set():
        executor.spin_once()
    node.destroy_timer(wake)


if __name__ == "__main__":
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    peer = Node(sys.argv[1])
    {"driver": driver, "timer": timer, "subscriber": subscriber}[sys.argv[1]](peer, stopping, *sys.argv[2:])
    peer.destroy_node()
    rclpy.shutdown()
