"""`sensor_msgs/PointCloud2` to and from NumPy, going by the field list of every message."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.messages.headers import frame_name, stamp_ns
from perception_io.messages.points import append_columns, scan_of
from perception_io.messages.readings import Scan

TYPE_OF_CODE = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "b1"), start=1))
CODE_OF_TYPE = {name: code for code, name in TYPE_OF_CODE.items()}
MAX_POINT_BYTES = 1 << 16
PADDING = ("", "_")  # As PCL names it.


class PointField(NamedTuple):
    name: str
    offset: int
    datatype: int
    count: int  # type: ignore[assignment]  # The message's own name, which hides tuple.count.


def decode_cloud(msg: Any) -> Scan:
    return scan_of(cloud_records(msg), stamp_ns(msg.header), frame_name(msg.header.frame_id))


def cloud_records(msg: Any) -> np.ndarray:
    """A height x width structured view of the message's bytes."""
    height, width = int(msg.height), int(msg.width)
    check_points(max(height * width, height, width))
    if all(field.name in PADDING for field in msg.fields):
        return np.empty((min(height, 1), 0), [])
    if height * width == 0:
        return np.empty((height, width), _point_type(msg) if msg.point_step else [])
    dtype = _point_type(msg)
    data = np.frombuffer(msg.data, np.uint8)
    row_bytes = width * dtype.itemsize
    # Drivers leave row_step at 0 or set it to the whole buffer; only other values mean padded rows.
    stride = row_bytes if msg.row_step == len(data) else max(row_bytes, int(msg.row_step))
    needed = (height - 1) * stride + row_bytes
    if len(data) < needed:
        raise InputError(f"the cloud has {len(data):,} bytes, but {height} x {width} points need {needed:,}")
    return np.ndarray((height, width), dtype, data, strides=(stride, dtype.itemsize))


def with_fields(msg: Any, **columns: np.ndarray) -> np.ndarray:
    """The message's points, height x width, with every field kept and `columns` added."""
    return append_columns(cloud_records(msg), **columns)


def cloud_fields(records: np.ndarray) -> dict[str, Any]:
    """Every PointCloud2 attribute but the header, for a structured array of one or two dimensions."""
    records = np.atleast_2d(np.ascontiguousarray(records, records.dtype.newbyteorder("<")))
    height, width = records.shape
    layout: Mapping[str, Any] = records.dtype.fields or {}
    return {
        "height": height,
        "width": width,
        "fields": [
            PointField(name, offset, CODE_OF_TYPE[dtype.base.str[1:]], dtype.itemsize // dtype.base.itemsize)
            for name, (dtype, offset, *_) in layout.items()
        ],
        "is_bigendian": False,
        "point_step": records.itemsize,
        "row_step": records.itemsize * width,
        "data": np.frombuffer(records, np.uint8) if records.size else np.empty(0, np.uint8),
        "is_dense": all(np.isfinite(records[axis]).all() for axis in "xyz" if axis in layout),
    }


def _point_type(msg: Any) -> np.dtype:
    if not 0 < msg.point_step <= MAX_POINT_BYTES:
        raise InputError(f"the cloud's point_step is {msg.point_step}; it must be 1 to {MAX_POINT_BYTES:,}")
    order = ">" if msg.is_bigendian else "<"
    layout: dict[str, tuple[Any, int]] = {}
    for field in msg.fields:
        if field.name in PADDING or field.name in layout:
            continue
        if field.datatype not in TYPE_OF_CODE:
            raise InputError(f"the cloud's field {field.name!r} has the unknown datatype {field.datatype}")
        scalar = np.dtype(order + TYPE_OF_CODE[field.datatype])
        count = max(int(field.count), 1)
        if field.offset + count * scalar.itemsize > msg.point_step:
            raise InputError(f"the cloud's field {field.name!r} ends past its point_step of {msg.point_step}")
        layout[field.name] = (scalar if count == 1 else (scalar, count), int(field.offset))
    formats, offsets = [form for form, _ in layout.values()], [offset for _, offset in layout.values()]
    return np.dtype(
        {"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": msg.point_step}
    )
