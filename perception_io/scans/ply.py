"""The vertices of PLY files: ASCII, or binary in either byte order."""

import io
import re
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields
from trimesh.exchange.ply import load_ply

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.messages.points import append_columns
from perception_io.scans import ScanFile

HEADER_BYTES = 1 << 16
TYPE_NAMES = {
    **{"i1": "char", "i2": "short", "i4": "int", "i8": "int64", "f4": "float", "f8": "double"},
    **{"u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "uint64", "f2": "float16"},
}


def load(path: Path) -> ScanFile:
    with path.open("rb") as file:
        if not (stated := re.search(rb"^element\s+vertex\s+(\d+)", file.read(HEADER_BYTES), re.MULTILINE)):
            raise InputError("not a PLY file with vertices")
        count = int(stated[1])
        check_points(count)
        file.seek(0)
        head, mark, body = file.read().partition(b"end_header")
    head = re.sub(rb"element face 0\s+(?=element|$)", b"", head)  # PCL writes this, and trimesh fails on it.
    mesh = load_ply(io.BytesIO(head + mark + body), fix_texture=False, skip_materials=True)
    vertex = mesh["metadata"]["_ply_raw"]["vertex"]
    records = np.empty(count, list(vertex["properties"].items()))
    for name in vertex["properties"] if count else ():
        if (found := vertex["data"][name].size) != count:
            raise InputError(f"the header promises {count:,} points, but {found:,} follow")
        records[name] = vertex["data"][name].ravel()

    def save_with(target: Path, columns: dict[str, np.ndarray]) -> None:
        merged = repack_fields(append_columns(records, **columns))
        properties = [f"property {TYPE_NAMES[code[1:]]} {name}" for name, code, *_ in merged.dtype.descr]
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {count}", *properties]
        target.write_bytes("\n".join([*header, "end_header\n"]).encode() + merged.tobytes())

    return ScanFile(records, save_with)
