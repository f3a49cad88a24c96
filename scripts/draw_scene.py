"""Redraw docs/scene.jpg: a generated street, as the camera detector and the bundled model see it."""

from pathlib import Path

import cv2
import numpy as np

from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.report.figures import cloud_picture
from crosswalk_tracker.schedule.dispatcher import Execution
from spvnas_pipeline import Segmenter

SIZE = 800, 450

if __name__ == "__main__":
    drive = Drive(0, DriveSpec(duration_s=0.5, crossings_m=(17,)))
    events = VirtualClock(assign_topics(load(), drive.types)).play(drive.messages())
    last = [event for event in events if isinstance(event, Execution) and event.result.work][-1]
    points, segmenter = drive.points(last.result.reading.stamp_ns)[:, :4], Segmenter()
    mount = drive.lidar.base_from_sensor
    cloud = cloud_picture(
        points[:, :3] @ mount[:3, :3].T + mount[:3, 3], segmenter.colours(segmenter.predict(points))
    )
    halves = [cv2.resize(half, SIZE, interpolation=cv2.INTER_AREA) for half in (last.result.overlay(), cloud)]
    cv2.imwrite(
        str(Path(__file__).parents[1] / "docs/scene.jpg"), np.hstack(halves), (cv2.IMWRITE_JPEG_QUALITY, 85)
    )
