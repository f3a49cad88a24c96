"""Points as NumPy structured arrays, the form that messages and every scan file share."""

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from perception_io.errors import InputError
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.readings import Scan

INTENSITY_FIELDS = (
    "intensity",
    "reflectivity",
    "signal",
    "reflectance",
    "remission",
    "scalar_intensity",
    "i",
)
TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time", "time_offset")
LONGEST_SWEEP_S = 1.0


def scan_of(records: np.ndarray, stamp_ns: int = 0, frame_id: str = "") -> Scan:
    """The coordinates, intensity and times in `records`, as views where the types allow."""
    records = records.reshape(-1)
    if records.size == 0 or not records.dtype.names:
        return Scan(stamp_ns, frame_id, np.empty((0, 3), np.float32))
    names = {name.lower(): name for name in records.dtype.names if records[name].ndim == 1}
    if not names.keys() >= set("xyz"):
        raise InputError(f"the cloud needs fields x, y and z, but has: {', '.join(records.dtype.names)}")
    with np.errstate(over="ignore", invalid="ignore"):
        xyz = structured_to_unstructured(records[[names[axis] for axis in "xyz"]])
        xyz = xyz.astype(np.float32, copy=False)
        intensity = _intensity([records[names[name]] for name in INTENSITY_FIELDS if name in names])
        times = [records[names[name]] for name in TIME_FIELDS if name in names]
        return Scan(stamp_ns, frame_id, xyz, intensity, _time_s(times[0], stamp_ns) if times else None)


def append_columns(records: np.ndarray, **columns: np.ndarray) -> np.ndarray:
    """A little-endian copy of `records` with more fields, which replace any of the same name."""
    records = records.astype(records.dtype.newbyteorder("<"), copy=False)
    layout = {name: field[:2] for name, field in (records.dtype.fields or {}).items() if name not in columns}
    size = kept = max((offset + dtype.itemsize for dtype, offset in layout.values()), default=0)
    for name, column in columns.items():
        size += -size % column.itemsize
        layout[name] = (column.dtype.newbyteorder("<"), size)
        size += column.itemsize
    formats, offsets = zip(*layout.values(), strict=True)
    merged = np.zeros(records.shape, {"names": list(layout), "formats": formats, "offsets": offsets})
    if kept:  # Copying each point as one block is several times faster than copying field by field.
        _leading_bytes(merged, kept)[...] = _leading_bytes(records, kept)
    for name, column in columns.items():
        merged[name] = column.reshape(records.shape)
    return merged


def _leading_bytes(records: np.ndarray, count: int) -> np.ndarray:
    return records.getfield(np.dtype((np.void, count)))


def _intensity(candidates: list[np.ndarray]) -> np.ndarray | None:
    """The first candidate that varies: some drivers keep an `intensity` field that they never fill."""
    for values in candidates:
        if values is candidates[-1] or np.fmin.reduce(values) < np.fmax.reduce(values):
            return values.astype(np.float32, copy=False)
    return None


def _time_s(values: np.ndarray, stamp_ns: int) -> np.ndarray | None:
    """Seconds from the stamp, or None if the times are on some other clock.

    Drivers count seconds or nanoseconds, from the stamp or from the epoch.
    """
    first, last = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    # Floats that span at most 1 must be seconds, since no sweep is as short as a nanosecond.
    per_second = 1 if values.dtype.kind == "f" and last - first <= LONGEST_SWEEP_S else NS_PER_S
    for origin in (0.0, stamp_ns / NS_PER_S * per_second):
        if max(abs(first - origin), abs(last - origin)) <= LONGEST_SWEEP_S * per_second:
            seconds = np.subtract(values, origin, dtype=np.float64) if origin else values
            return np.nan_to_num(np.divide(seconds, per_second, dtype=np.float32), copy=False)
    return None
