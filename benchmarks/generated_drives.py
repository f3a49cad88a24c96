"""Score the distance on generated drives at 20 to 60 km/h, with 2 degrees of pitching each way."""

import math
from functools import partial
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
from generated import conditions, events, parser, seeds_and_conditions

from crosswalk_tracker.lab.evaluation.distances import Sample, score
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.tracking.estimate import CONFIRMED, Estimate, ahead_m
from perception_io.batch.pool import map_jobs
from perception_io.console import progress

SAMPLE_NS = 20_000_000
BEYOND_M = 15.0  # A drive ends this far past the start of its first crossing.
ZERO_TOLERANCE_M = 1.0  # The score's own, at a true distance of 0.


class Result(NamedTuple):
    seed: int
    spec: DriveSpec
    samples: list[Sample]
    sigmas_m: list[float]
    false_zeros: int
    false_tracks: list[str]
    frame_errors_m: list[tuple[str, float]]
    """The sensor and error of each frame that has a detection, with a crossing 18 to 22 m ahead."""

    @property
    def due(self):
        return [
            (s, sigma_m) for s, sigma_m in zip(self.samples, self.sigmas_m, strict=True) if s.due(START_NS)
        ]

    @property
    def errors_and_sigmas_m(self):
        """Of every finite report with a crossing ahead, also those that are too wrong to be available."""
        finite = [(s, sigma_m) for s, sigma_m in self.due if s.true_m > 0 and math.isfinite(s.reported_m)]
        return np.array([(s.reported_m - s.true_m, sigma_m) for s, sigma_m in finite]).reshape(-1, 2)

    @property
    def longest_dropout_s(self):
        runs = groupby(self.samples, lambda sample: sample.due(START_NS) and not sample.right)
        return max((len(list(run)) for missed, run in runs if missed), default=0) * SAMPLE_NS / 1e9


def is_real(track, world_from_base, sightings):
    """Whether its near edge is within 2 m + 10% of a crossing, as for a false report."""
    place = (world_from_base @ (track["x"], track["y"], 0, 1))[:2]
    tolerance_m = 2 + 0.1 * math.hypot(track["x"], track["y"])
    outlines = (seen.outline[:, :2].astype(np.float32) for seen in sightings)
    return any(cv2.pointPolygonTest(outline, place, True) > -tolerance_m for outline in outlines)


def frame_error(drive, seen):
    """Of the detection that is nearest to the truth, unless that is of the next crossing."""
    true_m = drive.truth(seen.stamp_ns) if seen.detections else math.inf
    errors_m = [abs(found_m - true_m) for found in seen.detections if (found_m := ahead_m(found, 0))]
    return [(seen.sensor, min(errors_m))] if 18 <= true_m <= 22 and min(errors_m, default=99) < 10 else []


def drive_once(fixed, seed):
    spec = DriveSpec.varied(seed, **{"pitching_deg": 2} | fixed)
    spec = spec.model_copy(update={"duration_s": (spec.crossings_m[0] + BEYOND_M) / spec.speed_kmh * 3.6})
    drive, samples, sigmas_m, false_zeros, confirmed, real = Drive(seed, spec), [], [], 0, {}, set()
    frame_errors_m = []
    for estimate in events(drive):
        if not isinstance(estimate, Estimate):
            frame_errors_m += frame_error(drive, estimate.result.observation)
            continue
        if estimate.stamp_ns % SAMPLE_NS:
            continue
        time_s, sightings = (estimate.stamp_ns - START_NS) / 1e9, drive.sightings(estimate.stamp_ns)
        true_m = [seen.ahead_m for seen in sightings if math.isfinite(seen.ahead_m)]
        samples.append(Sample(estimate.stamp_ns, estimate.distance_m, true_m))
        sigmas_m.append(estimate.sigma_m)
        false_zeros += estimate.distance_m == 0 and all(s.nearest_m > ZERO_TOLERANCE_M for s in sightings)
        for track in estimate.tracks[estimate.tracks["state"] == CONFIRMED]:
            where = f"{time_s:.1f} s at ({track['x']:.0f}, {track['y']:.0f}) m, sensors {track['sensors']:b}"
            confirmed.setdefault(track["id"], where)
            if track["id"] not in real and is_real(track, drive.vehicle.world_from_base(time_s), sightings):
                real.add(track["id"])
    false_tracks = [where for track_id, where in confirmed.items() if track_id not in real]
    return Result(seed, spec, samples, sigmas_m, false_zeros, false_tracks, frame_errors_m)


def figures(results):
    due = [sample for result in results for sample, _ in result.due]
    errors_m, sigmas_m = np.concatenate([result.errors_and_sigmas_m for result in results]).T
    sure = np.isfinite(sigmas_m)
    driven_km = sum(result.spec.duration_s * result.spec.speed_kmh / 3600 for result in results)
    false_tracks = sum(len(result.false_tracks) for result in results)
    scores = [score(result.samples) for result in results]
    frames = {}
    for sensor, error_m in (pair for result in results for pair in result.frame_errors_m):
        frames.setdefault(f"one {sensor} frame at 20 m", []).append(error_m)
    return {
        name: f"median {np.median(each):.2f} m, {np.mean(np.less_equal(each, 1.2)):.1%} within 1.2 m"
        for name, each in frames.items()
    } | {
        "drives": f"{len(results)}, {driven_km:.1f} km, {len(due)} stamps due",
        "availability": f"{np.mean([sample.right for sample in due]):.4f}",
        "drives below 0.99": sum(each.availability < 0.99 for each in scores),
        "error, median and p95": "{:.3f} m, {:.3f} m".format(*np.percentile(np.abs(errors_m), (50, 95))),
        "within two sigma": f"{np.mean(np.abs(errors_m[sure]) <= 2 * sigmas_m[sure]):.1%}",
        "false tracks": f"{false_tracks}, {false_tracks / driven_km:.2f} a km",
        "false reports": f"{sum(each.false_reports for each in scores)} stamps",
        "false zeros": f"{sum(result.false_zeros for result in results)} stamps",
        "longest dropout": f"{max(result.longest_dropout_s for result in results):.2f} s",
        "worst overestimate": f"{errors_m.max():.2f} m",
        "first right from, median": f"{np.nanmedian([each.first_right_m for each in scores]):.1f} m",
    }


def main():
    arguments = parser(__doc__, count=200).parse_args()
    seeds, fixed = seeds_and_conditions(arguments)
    results = []
    for result in progress(
        map_jobs(partial(drive_once, fixed), seeds, arguments.workers), "drives", len(seeds)
    ):
        results.append(result)
        scored, errors_m = score(result.samples), np.abs(result.errors_and_sigmas_m[:, 0])
        p95_m = np.percentile(errors_m, 95) if errors_m.size else math.nan
        if scored.availability < 0.99 or p95_m > 0.5 or result.false_tracks or result.false_zeros:
            print(
                f"seed {result.seed}: availability {scored.availability:.2f}, right from "
                f"{scored.first_right_m:.0f} m, p95 {p95_m:.2f} m, {result.false_zeros} false zeros, "
                f"false tracks {result.false_tracks} ({conditions(result.spec)})",
                flush=True,
            )
    for name, value in figures(results).items():
        print(f"{name:28}{value}")


if __name__ == "__main__":
    main()
