"""Timing of the live graph, on this host only. Run it on a quiet machine.

beat       lateness beside a plain timer, a subscriber's gaps, and the latency from image to distance
kills      gaps and recovery when each process is killed, and when the sensors stop
overload   ten times the input rate
workers    frames that one and two camera rows process, with frames that take about 15 ms
segment    the segmentation node's time for a scan, beside `Segmenter.predict`
replay     start-up time, and a subscriber's view of a bag
agree      a replay against the virtual clock
soak       memory, track identities and lateness over a long looping replay
"""

import argparse
import json
import math
import os
import signal
import tempfile
import time
import timeit
from contextlib import closing
from pathlib import Path

import numpy as np
from live_bench import bench, resident_mb

from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.nodes.graph import Playback, replay_graph
from crosswalk_tracker.nodes.watch import Status, watch
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.topics import input_topics
from crosswalk_tracker.schedule.table import Row
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.recordings.bags import Bag
from spvnas_pipeline import Segmenter

CAMERA_HZ = 29.97


def spread(values_ms):
    return "p50 {:.2f}, p99 {:.2f}, max {:.2f} ms".format(*np.percentile(values_ms, (50, 99, 100)))


def print_subscriber(run):
    heard = run.stop("subscriber")
    at_ns, distances_m = run.within(heard["distances"])
    seconds = (run.ended_ns - run.began_ns) / 1e9
    print(f"subscriber: {len(at_ns) / seconds:.1f} Hz; gaps {spread(np.diff(at_ns) / 1e6)}")
    print(f"labelled clouds: {len(run.within(heard['clouds'])[0]) / seconds:.1f} Hz")
    return at_ns, distances_m


def beat(settings, options):
    with bench(settings, options.profile) as run:
        for peer in (["driver", "{}"], ["timer"], ["subscriber", options.malloc]):
            run.start(*peer)
        run.settle()
        run.run(options.seconds)
        print(f"tracker's lateness ({run.status['tracker']['priority']}): {spread(run.lateness_ms())}")
        print(f"plain timer's lateness: {spread(run.within(run.stop('timer'))[1] / 1e6)}")
        print_subscriber(run)
        print(f"image to distance: {spread(run.latency_ms())}")
        frames_ns = run.frames("camera")
        sent = round(np.ptp(frames_ns) / 1e9 * CAMERA_HZ) + 1
        print(f"frames: {len(set(frames_ns))} of {sent}, {len(frames_ns) - len(set(frames_ns))} twice")


def kills(settings, options):
    with bench(settings, options.profile) as run:
        run.start("driver", "{}")
        run.start("subscriber", options.malloc)
        run.settle()
        for name in sorted(settings.schedule, key=lambda name: name == "tracker"):
            others_end_ns, pid = time.time_ns(), run.supervisor.children[name].pid
            os.kill(pid, signal.SIGKILL)

            def is_back(name=name, pid=pid):
                return run.status[name]["pid"] != str(pid) and run.status[name]["runs"] != "0"

            print(f"{name} reports work again {run.run(20, is_back):.1f} s after it was killed")
        run.run(2)  # The new tracker must learn the sensors' rates.
        stopped_ns = time.time_ns()
        run.stop("driver")
        run.run(1)
        at_ns, distances_m = run.within(run.stop("subscriber")["distances"])
        print(f"gaps until the tracker was killed: {spread(np.diff(at_ns[at_ns < others_end_ns]) / 1e6)}")
        print(f"NaN {(at_ns[~np.isnan(distances_m)][-1] - stopped_ns) / 1e9:.2f} s after the sensors stopped")


def overload(settings, options):
    with bench(settings, options.profile) as run:
        run.start("driver", json.dumps({"speed_up": 10}))
        run.start("subscriber", options.malloc)
        run.settle()
        children = dict(run.supervisor.children)
        before_mb = sum(resident_mb(child.pid) for child in children.values())
        run.run(options.seconds)
        print(f"tracker's lateness: {spread(run.lateness_ms())}")
        distances_m = print_subscriber(run)[1]
        print(f"distance: {distances_m.min():.2f} to {distances_m.max():.2f} m, to a crossing at 20 m")
        for sensor in ("camera", "lidar"):
            frames_ns = run.frames(sensor)
            twice = len(frames_ns) - len(set(frames_ns))
            print(f"{sensor}: {len(frames_ns) / options.seconds:.0f} frames a second, {twice} twice")
        print("dropped:", {row: values.get("dropped_frames") for row, values in run.status.items()})
        after_mb = sum(resident_mb(child.pid) for child in children.values())
        print(
            f"memory: {before_mb:.0f} to {after_mb:.0f} MB; restarts: {children != run.supervisor.children}"
        )


def workers(settings, options):
    rates_hz = []
    for count in (1, 2):
        table = {f"camera_{cpu}": Row(task="camera", trigger="event", cpu=cpu) for cpu in range(count)}
        with bench(
            settings.model_copy(update={"schedule": table | {"tracker": settings.tracker_row}})
        ) as run:
            large = {"width": 3200, "height": 1800, "jpeg": True, "camera_hz": 200, "lidar_hz": 0}
            run.start("driver", json.dumps(large))
            run.settle()
            rates_hz.append(1 / run.run(options.seconds) * len(run.frames("camera")))
            print(
                f"{count}: {rates_hz[-1]:.1f} frames a second, {run.status['camera_0']['run_p50_ms']} ms each"
            )
    print(f"ratio: {rates_hz[1] / rates_hz[0]:.2f}")


def segment(settings, options):
    table = {name: row for name, row in settings.schedule.items() if row.task != "camera"}
    with bench(settings.model_copy(update={"schedule": table})) as run:
        run.start("driver", json.dumps({"camera_hz": 0, "lidar_hz": 4}))
        run.settle()
        run.run(3)
        node_ms = float(run.status["segmentation"]["run_p50_ms"])
    drive = Drive(0, DriveSpec(speed_kmh=0, crossings_m=(20,), pitching_deg=0, cars=0))
    points, segmenter = drive.points(START_NS)[:, :4], Segmenter.from_settings(settings.segmentation)
    segmenter.warm_up()
    predict_ms = 1e3 * np.median(timeit.repeat(lambda: segmenter.predict(points), number=1, repeat=11))
    print(f"node {node_ms:.1f} ms, predict {predict_ms:.1f} ms ({node_ms / predict_ms - 1:+.0%})")


def replay(settings, options):
    with bench(settings, bag=options.bag) as run:
        run.start("subscriber", options.malloc)
        print(f"playback began after {run.run(60, lambda: not run.graph.workspace.starting()):.1f} s")
        run.begin()
        run.run(math.inf)
        print_subscriber(run)


def agree(settings, options):
    graph = replay_graph(settings, Playback(options.bag))
    live = [event for event in watch(graph) if isinstance(event, Estimate)]
    with Bag(options.bag) as bag:
        events = VirtualClock(graph.settings).play(bag.messages(input_topics(graph.settings, bag.types)))
        virtual = [event for event in events if isinstance(event, Estimate)]
    stamps_ns = np.array([estimate.stamp_ns for estimate in virtual])
    pairs = [
        (estimate, virtual[np.abs(stamps_ns - estimate.stamp_ns).argmin()])
        for estimate in live
        if estimate.stamp_ns <= stamps_ns[-1]
    ]
    apart_m = [abs(a.distance_m - b.distance_m) for a, b in pairs if a.state == b.state == "crossing"]
    print(f"the same state in {np.mean([a.state == b.state for a, b in pairs]):.1%} of {len(pairs)} ticks")
    if apart_m:
        print("distances differ by p50 {:.3f}, p99 {:.3f} m".format(*np.percentile(apart_m, (50, 99))))


def soak(settings, options):
    with tempfile.TemporaryDirectory() as folder:
        light = DriveSpec(duration_s=9, width=640, height=360, camera_hz=15, beams=32, sector_deg=90, cars=0)
        drive, bag = Drive(0, light), Path(folder, "drive")
        drive.write(bag)
        loops, last_ns, pids, lateness_ms, start_s, minute = [], math.inf, {}, [], time.monotonic(), 1
        with closing(watch(replay_graph(settings, Playback(bag, loop=True)))) as events:
            for event in events:
                if isinstance(event, Estimate):
                    if event.stamp_ns < last_ns - 1e9:
                        loops.append(set())
                    last_ns = event.stamp_ns
                    loops[-1].update([event.track_id] if event.track_id else [])
                elif isinstance(event, Status):
                    pids[event.worker] = event.values["pid"]
                    lateness_ms += (
                        [float(event.values["lateness_p99_ms"])] if event.worker == "tracker" else []
                    )
                if time.monotonic() - start_s > 60 * minute:
                    memory = " ".join(f"{row} {resident_mb(pid):.1f}" for row, pid in sorted(pids.items()))
                    print(f"minute {minute}: p99 {np.median(lateness_ms):.2f} ms; MB: {memory}", flush=True)
                    minute, lateness_ms = minute + 1, []
                if time.monotonic() - start_s > options.seconds:
                    break
    whole = loops[:-1]
    print(f"{sum(len(ids) == 2 for ids in whole)} of {len(whole)} loops gave their two crossings one id each")


if __name__ == "__main__":
    scenarios = {
        scenario.__name__: scenario
        for scenario in (beat, kills, overload, workers, segment, replay, agree, soak)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario", choices=scenarios)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--bag", type=Path, help="for replay and agree")
    parser.add_argument("--schedule", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "--profile",
        choices=("everywhere", "driver", "nowhere"),
        default="everywhere",
        help="who has config/fastdds.xml exported: nodes and driver, only the driver, or nobody",
    )
    parser.add_argument(
        "--malloc", choices=("tuned", "default"), default="tuned", help="the subscriber's malloc thresholds"
    )
    given = parser.parse_args()
    scenarios[given.scenario](load(None, given.schedule, ["front_offset_m=0", *given.set]), given)
