"""Labels for scan files and bags, as `spvnas segment` writes them."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from perception_io.clouds import decode_cloud
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.inputs import find_scans, is_scan_file, output_names
from perception_io.messages.topics import POINT_CLOUD, TF_MESSAGE, choose_topic, describe_topics
from perception_io.outputs import replacing
from perception_io.scans.files import open_scan
from perception_io.system import keep_large_buffers, usable_cpus
from spvnas_pipeline.labelled import labelled_cloud
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.settings import SegmentationSettings

OUTPUT_TOPIC = "/spvnas/points"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """Everything but the inputs that the results depend on."""

    settings: SegmentationSettings
    backend: str = "native"
    with_logits: bool = False
    topic: str = ""

    def segmenter(self) -> Segmenter:
        return Segmenter.from_settings(self.settings, self.backend)


def segment_all(
    inputs: list[Path], out: Path, request: Request, workers: int = 0, ray_address: str | None = None
) -> None:
    """Label every scan file and bag. One that fails is reported, and the rest go on."""
    found = find_scans(inputs, out)
    segmenter = request.segmenter()  # A bad model fails here once, not once for every input.
    if segmenter.notice:
        log.info("%s", segmenter.notice)
    files = [path for path in found if is_scan_file(path)]
    protected = {file.resolve() for file in files}
    errors = []
    for file, name in progress(list(zip(files, output_names(files), strict=True)), "scans"):
        try:
            _segment_file(segmenter, file, out / name, request.with_logits, protected)
        except (InputError, OSError) as error:
            errors.append(str(error))
            if len(found) > 1:
                log.warning("failed: %s", error)
    if bags := [path for path in found if not is_scan_file(path)]:
        errors += _segment_bags(bags, out, request, workers, ray_address)
    if errors:
        tally = f"{len(errors)} of {len(found)} inputs failed; the first: " if len(found) > 1 else ""
        raise InputError(tally + errors[0])


def _segment_file(segmenter: Segmenter, path: Path, stem: Path, with_logits: bool, inputs: set[Path]) -> None:
    scan, file = open_scan(path)
    points = scan.points()
    labels, confidence = segmenter.segment(points)
    raw_ids, target = labels.astype("<u4", copy=False), Path(f"{stem}.label")
    if _is_truth(target, path) and target.read_bytes() != raw_ids.tobytes():
        raise InputError(f"{target} lies where the scan's true labels are kept; choose another --out")
    with replacing(stem.parent, inputs) as folder:
        folder.mkdir()
        raw_ids.tofile(folder / target.name)
        if with_logits:
            np.save(folder / f"{stem.name}.npy", segmenter.logits(points))
        if file.save_with:
            file.save_with(folder / path.name, {"label": labels, "confidence": confidence})


def _is_truth(labels: Path, scan: Path) -> bool:
    """Whether this file exists where a data set has the labels of this scan."""
    folder = scan.parent.resolve()
    places = (folder, folder.with_name("labels")) if folder.name == "velodyne" else (folder,)
    return labels.exists() and labels.parent.resolve() in places


def _segment_bags(
    bags: list[Path], out: Path, request: Request, workers: int, ray_address: str | None
) -> list[str]:
    # Imported here, so that a scan file does not wait for the bag libraries to load.
    from perception_io.batch.fleet import run_fleet
    from perception_io.batch.index import write_index

    settings, cores = request.settings, len(usable_cpus())
    depends_on = [request, Path(settings.model) if settings.model else None]
    at_once = cores if ray_address else min(workers or cores, len(bags))
    threads = settings.threads or (max(cores // at_once, 1) if at_once > 1 else 0)
    each = replace(request, settings=settings.model_copy(update={"threads": threads}))
    outcomes = run_fleet(partial(_segment_bag, each), bags, out, depends_on, workers, ray_address)
    if len(bags) > 1:
        write_index(outcomes, out, "Labelled bags")
    return [outcome.error for outcome in outcomes if outcome.error]


def _segment_bag(request: Request, path: Path, folder: Path) -> dict[str, object]:
    """Write a bag of the clouds as the node would publish them, and return its figures for the index.

    Transforms are copied along, so that a viewer can place the clouds. A bad cloud is skipped.
    """
    from perception_io.recordings.bag_writer import BagWriter
    from perception_io.recordings.bags import Bag

    keep_large_buffers()
    with Bag(path) as bag:
        chosen = choose_topic(bag.types, [POINT_CLOUD], request.topic, "--topic")
        if chosen is None:
            raise InputError(f"no PointCloud2 topic to work on; found {describe_topics(bag.types)}")
        wanted = [chosen, *(name for name, type_name in bag.types.items() if type_name == TF_MESSAGE)]
        total = sum(bag.topics[name].count for name in wanted)
        segmenter, scans, refused, reason = request.segmenter(), 0, 0, ""
        with BagWriter(folder, "mcap" if bag.is_mcap else "sqlite3") as writer:
            for record in progress(bag.messages(wanted), path.name, total):
                try:
                    if record.topic != chosen:
                        writer.write_cdr(record.topic, record.type, record.arrival_ns, record.cdr)
                        continue
                    message = record.message()
                    cloud = {"header": message.header, **labelled_cloud(segmenter, message)}
                except InputError as error:
                    refused, reason = refused + 1, str(error)
                    continue
                writer.write(OUTPUT_TOPIC, POINT_CLOUD, record.arrival_ns, cloud)
                if request.with_logits:
                    folder.mkdir(exist_ok=True)
                    np.save(folder / f"{scans:06}.npy", segmenter.logits(decode_cloud(message).points()))
                scans += 1
            if not scans:
                raise InputError(f"no cloud on {chosen} can be read: {reason or '; '.join(bag.problems)}")
    problems = bag.problems + ([f"{refused} messages are refused: {reason}"] if refused else [])
    for problem in problems:
        log.warning("%s", problem)
    duration_s = (bag.end_ns - bag.start_ns) / 1e9
    return {"Topic": chosen, "Scans": scans, "Length, s": duration_s, "Problems": "; ".join(problems)}
