"""A bag's clouds, labelled as the node would publish them, in a bag of their own."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from perception_io.batch.fleet import Summary
from perception_io.clouds import decode_cloud
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.messages.topics import POINT_CLOUD, TF_MESSAGE, choose_topic, describe_topics
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag
from perception_io.system import keep_large_buffers
from spvnas_pipeline.labelled import labelled_cloud
from spvnas_pipeline.segmenter import Segmenter

OUTPUT_TOPIC = "/spvnas/points"

log = logging.getLogger(__name__)


def label_bag(
    make_segmenter: Callable[[], Segmenter], topic: str, with_logits: bool, path: Path, folder: Path
) -> Summary:
    """Transforms are copied along, so that a viewer can place the clouds. A bad cloud is skipped."""
    keep_large_buffers()
    with Bag(path) as bag:
        chosen = choose_topic(bag.types, [POINT_CLOUD], topic, "--topic")
        if chosen is None:
            raise InputError(f"no PointCloud2 topic to work on; found {describe_topics(bag.types)}")
        wanted = [chosen, *(name for name, type_name in bag.types.items() if type_name == TF_MESSAGE)]
        total = sum(bag.topics[name].count for name in wanted)
        segmenter, scans, refused, reason = make_segmenter(), 0, 0, ""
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
                if with_logits:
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
