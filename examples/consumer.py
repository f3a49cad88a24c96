"""A consumer of the distance, to copy from. It prints the speed from which the vehicle can still stop.

Two rules make it safe: NaN means that the road is not seen, and so does silence.
"""

import math
import time

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2, Range

from perception_io.clouds import cloud_records  # or sensor_msgs_py.point_cloud2.read_points

SILENCE_S = 0.1  # twenty missed ticks
BRAKING_MPS2 = 3.0
CONFIRMED = 1


class Consumer(Node):
    def __init__(self) -> None:
        super().__init__("crosswalk_consumer")
        self.free_m, self.heard_s, self.next_m = math.nan, -math.inf, math.inf
        self.create_subscription(Range, "crosswalk/path_distance", self.on_distance, qos_profile_sensor_data)
        self.create_subscription(PointCloud2, "crosswalk/tracks", self.on_tracks, qos_profile_sensor_data)
        # A steady clock, because a timer on simulated time stops with the bag.
        self.create_timer(
            0.1, self.decide, clock=rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME)
        )

    def on_distance(self, message: Range) -> None:
        # +Inf says "clear as far as the road is seen", and no farther.
        self.free_m = message.max_range if message.range == math.inf else message.range
        self.heard_s = time.monotonic()

    def on_tracks(self, message: PointCloud2) -> None:
        # While the vehicle is on one crossing the distance is 0, and only the tracks show the next.
        tracks = cloud_records(message)
        ahead_m = tracks["path_distance_m"][tracks["state"] == CONFIRMED]
        self.next_m = float(np.min(ahead_m[ahead_m > 0], initial=math.inf))

    def decide(self) -> None:
        if time.monotonic() - self.heard_s > SILENCE_S:
            print("unsafe: silent", flush=True)
        elif math.isnan(self.free_m):
            print("unsafe: blind", flush=True)
        else:
            limit_mps = math.sqrt(2 * BRAKING_MPS2 * self.free_m)
            print(f"can stop from {limit_mps:.1f} m/s; next crossing in {self.next_m:.1f} m", flush=True)


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(Consumer())
    except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        rclpy.try_shutdown()
