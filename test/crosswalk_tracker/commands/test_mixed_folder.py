import subprocess
import sys
from pathlib import Path

from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.pipeline.settings import load
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.video import VideoWriter


def test_among_videos_and_bags_the_camera_options_apply_only_to_the_videos(tmp_path):
    drive = Drive(1, DriveSpec(duration_s=0.3, width=640, height=360, sector_deg=60, cars=0))
    with BagWriter(tmp_path / "in/bag") as bag, VideoWriter(tmp_path / "in/dashcam.mp4", 10) as video:
        video.write(drive.picture(START_NS))
        for record in drive.messages():
            bag.write(record.topic, record.type, record.arrival_ns, record.fields)
    command = [Path(sys.executable).with_name("crosswalk"), "run", tmp_path / "in", "--out", tmp_path / "out"]
    subprocess.run(
        [*command, "--fov", "33", "--camera-height", "2.5", "--set", "front_offset_m=1.25"], check=True
    )

    of_video, of_bag = (load(tmp_path / "out" / name / "config.yaml") for name in ("dashcam", "bag"))
    assert (of_video.sensor("camera").hfov_deg, of_video.sensor("camera").mount.xyz_m[2]) == (33, 2.5)
    assert not of_bag.sensor("camera").has_lens
    assert not of_bag.sensor("camera").mount
    assert of_video.front_offset_m == of_bag.front_offset_m == 1.25
