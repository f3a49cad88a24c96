"""Outgoing messages as nested dicts, and their conversion to and from bytes without ROS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from perception_io.errors import InputError
from perception_io.messages.headers import NS_PER_S

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

NUMPY_NAMES = {"byte": "uint8", "char": "uint8", "octet": "uint8"}

Converter = Callable[[Any], Any]
"""From what a dict gives for one attribute, or None, to the attribute."""


def stamp(stamp_ns: int) -> dict[str, int]:
    """A `Time` or a `Duration`."""
    sec, nanosec = divmod(int(stamp_ns), NS_PER_S)
    return {"sec": sec, "nanosec": nanosec}


def header(stamp_ns: int, frame_id: str) -> dict[str, Any]:
    return {"stamp": stamp(stamp_ns), "frame_id": frame_id}


def xyz(values: Any) -> dict[str, float]:
    """A `Point` or a `Vector3`, or from four values a `Quaternion`."""
    return dict(zip("xyzw", map(float, values), strict=False))


def image(pixels: np.ndarray) -> dict[str, Any]:
    """Every `Image` attribute but the header, for 8-bit grey or BGR pixels."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "bgr8"
    return {
        "height": height,
        "width": width,
        "encoding": encoding,
        "step": pixels[0].size,
        "data": pixels.ravel(),
    }


@cache
def typestore() -> "Typestore":
    """Jazzy's definitions. The sensor types that are read have had one layout since ROS 1."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


def build(type_name: str, fields: Any) -> Any:
    """A message object from a nested dict, whose missing attributes take their defaults.

    A tuple gives the attributes in order, and a message object is taken as it is.
    """
    kind, converters = _definition(type_name)
    if isinstance(fields, tuple):
        return kind(*[convert(value) for convert, value in zip(converters.values(), fields, strict=True)])
    if fields is None:
        fields = {}
    elif not isinstance(fields, dict):
        return fields
    if not fields.keys() <= converters.keys():
        unknown = sorted(fields.keys() - converters.keys())
        raise TypeError(f"{type_name} has no attribute {', '.join(unknown)}")
    return kind(*[convert(fields.get(name)) for name, convert in converters.items()])


@cache
def _definition(type_name: str) -> tuple[Any, dict[str, Converter]]:
    converters = {name: _converter(field) for name, field in typestore().fielddefs[type_name][1]}
    if type_name == "geometry_msgs/msg/Quaternion":
        converters["w"] = lambda value: 1.0 if value is None else value
    return typestore().types[type_name], converters


def _converter(field: Any) -> Converter:
    kind, detail = field[0].name, field[1]
    if kind == "NAME":
        return partial(build, detail)
    if kind == "BASE":
        default = "" if detail[0] == "string" else 0
        return lambda value: default if value is None else value
    element, length = detail
    convert, count = _converter(element), length if kind == "ARRAY" else 0
    if element[0].name == "NAME" or element[1][0] == "string":
        return lambda items: [convert(item) for item in ([None] * count if items is None else items)]
    return partial(_numbers, NUMPY_NAMES.get(element[1][0], element[1][0]), count)


def _numbers(dtype: str, default_count: int, value: Any) -> np.ndarray:
    if value is None:
        return np.zeros(default_count, dtype)
    return np.frombuffer(value, dtype) if isinstance(value, bytes) else np.asarray(value, dtype).ravel()


def serialize(type_name: str, fields: Any) -> memoryview:
    return typestore().serialize_cdr(build(type_name, fields), type_name)


def deserialize(type_name: str, cdr: bytes | memoryview) -> Any:
    """A message object whose arrays are views of `cdr`."""
    try:
        return typestore().deserialize_cdr(memoryview(cdr), type_name)
    except Exception as error:  # The generated parsers fail in many ways, which differ between versions.
        raise InputError(f"the bytes are not a valid {type_name} ({error})") from None


@dataclass(frozen=True)
class MadeRecord:
    """Stands in for a bag's record where the message is made in memory."""

    topic: str
    type: str
    arrival_ns: int
    fields: Any

    def message(self) -> Any:
        return build(self.type, self.fields)

    @property
    def cdr(self) -> memoryview:
        return serialize(self.type, self.fields)
