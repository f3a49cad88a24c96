"""PCL's PCD files: ASCII, binary and compressed."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from pypcd4 import MetaData, PointCloud

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.scans import ScanFile

HEADER_BYTES = 1 << 16
MAX_VALUES_PER_POINT = 4096


def load(path: Path) -> ScanFile:
    with path.open("rb") as file:
        opening = file.read(HEADER_BYTES)
        if not (last_line := re.search(rb"^DATA\s+\w+[ \r]*(\n|$)", opening, re.MULTILINE)):
            raise InputError("not a PCD file: its header has no DATA line")
        header = _header(opening[: last_line.end()].decode("utf-8-sig", "replace").splitlines())
        check_points(header.points)
        if sum(header.count) > MAX_VALUES_PER_POINT:
            raise InputError(
                f"a point has {sum(header.count):,} values; the limit is {MAX_VALUES_PER_POINT:,}"
            )
        file.seek(last_line.end())
        body = file.read()
    if header.data == "ascii" and header.points:  # pypcd4 would split at single spaces only.
        records = np.loadtxt(io.BytesIO(body), header.build_dtype(), ndmin=1)
    else:
        tidy: Any = io.BufferedReader(io.BytesIO(header.compose_header().encode() + body))
        records = PointCloud.from_fileobj(tidy).pc_data.view(header.build_dtype())  # Padding gets new names.
    if len(records) != header.points:
        raise InputError(f"the header promises {header.points:,} points, but {len(records):,} follow")

    def save_with(target: Path, columns: dict[str, np.ndarray]) -> None:
        layout = zip(header.fields, header.size, header.type, header.count, strict=True)
        kept = [entry for entry in layout if entry[0] not in columns]
        added = [(name, column.itemsize, column.dtype.kind.upper(), 1) for name, column in columns.items()]
        longer = header.derive(
            **dict(zip(("fields", "size", "type", "count"), zip(*kept, *added, strict=True), strict=True))
        )
        merged = np.empty(len(records), longer.build_dtype())
        for name in merged.dtype.names or ():
            merged[name] = columns[name] if name in columns else records[name]
        PointCloud(longer, merged).save(target)

    return ScanFile(records, save_with)


def _header(lines: list[str]) -> MetaData:
    """COUNT is optional in the format, but not to pypcd4."""
    entries = {words[0]: words[1:] for line in lines if (words := line.split())}
    counts = [] if "COUNT" in entries else ["COUNT" + " 1" * len(entries.get("FIELDS", ()))]
    return MetaData.parse_header(counts + lines)
