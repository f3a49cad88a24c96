"""Reading the calibration files of ROS, Kalibr and OpenCV, which name the same entries differently."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel

MAX_FILE_BYTES = 1 << 22
# Names in lower case and without separators.
MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics", "intrinsic", "cameramat")
DISTORTION = (
    *("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs"),
    *("distortion", "dist", "d"),
)
PROJECTION = ("projectionmatrix", "p")
SIZE = ("resolution", "imagesize", "cameraresolution")


def read_calibration(path: Path | str, rectified: bool = False) -> CameraModel:
    """A file from ROS's calibrator, `ros2 topic echo`, Kalibr or OpenCV's FileStorage."""
    try:
        return _camera(_load(Path(path)), rectified)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _camera(entries: dict[str, Any], rectified: bool) -> CameraModel:
    matrix = _numbers(entries, MATRIX)
    if len(matrix) == 4:  # Kalibr's fx, fy, cx, cy.
        matrix = np.array([matrix[0], 0, matrix[2], 0, matrix[1], matrix[3], 0, 0, 1])
    if len(matrix) != 9:
        raise InputError(f"expected camera_matrix with 9 numbers, found {len(matrix)}")
    if matrix[6:8].any():
        raise InputError("camera_matrix must end in the row 0, 0, 1; it looks transposed")
    size = [*_numbers(entries, ("imagewidth", "width")), *_numbers(entries, ("imageheight", "height"))]
    size = size or list(_numbers(entries, SIZE))
    if len(size) != 2:
        raise InputError("add image_width and image_height: the size of the images that were calibrated")
    is_fisheye = str(entries.get("fisheyemodel", "")).strip().lower() in ("1", "true")
    model = "equidistant" if is_fisheye else str(entries.get("distortionmodel", ""))
    projection, distortion = _numbers(entries, PROJECTION), _numbers(entries, DISTORTION)
    width, height = map(int, size)
    if not rectified:
        return CameraModel(width, height, matrix, model, tuple(distortion))
    has_projection = len(projection) == 12 and projection.any()
    return CameraModel(width, height, projection.reshape(3, 4)[:, :3] if has_projection else matrix)


def _load(path: Path) -> dict[str, Any]:
    """The file's top-level entries, with every scalar left as text."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"a calibration file may have at most {MAX_FILE_BYTES:,} bytes")
    data = path.read_bytes()
    try:
        if path.suffix.lower() == ".xml":
            tree: Any = {node.tag: node.findtext("data", node.text) for node in ElementTree.fromstring(data)}
        else:  # OpenCV opens with "%YAML:1.0", which is not YAML. JSON is valid YAML without its tabs.
            text = re.sub(rb"%YAML[: ]1\.\d\s*(---)?", b"", data, count=1).replace(b"\t", b" ")
            tree = next((document for document in yaml.load_all(text, yaml.BaseLoader) if document), None)
    except (yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"not a YAML, JSON or XML calibration: {reason}") from None
    if not isinstance(tree, dict):
        raise InputError("not a calibration file: it has no camera_matrix")
    if "cam1" in tree:
        raise InputError("the file describes several cameras; keep only the one in use, as cam0")
    if isinstance(tree.get("cam0"), dict):
        tree = tree["cam0"]
        if tree.get("camera_model", "pinhole") != "pinhole":
            raise InputError(f"Kalibr's camera model {tree['camera_model']!r} is not supported, only pinhole")
    return {re.sub(r"[^a-z0-9]", "", key.lower()): value for key, value in tree.items()}


def _numbers(entries: dict[str, Any], names: tuple[str, ...]) -> np.ndarray:
    """The first of `names` that is present, flattened."""
    name = next((name for name in names if name in entries), "")
    value = entries.get(name) or []
    if isinstance(value, dict):
        value = {key.lower(): item for key, item in value.items()}.get("data")
    rows: Any = value.split() if isinstance(value, str) else value
    try:
        numbers = np.array(
            [float(cell) for row in rows for cell in (row if isinstance(row, list) else [row])]
        )
    except (TypeError, ValueError):
        raise InputError(f"the entry {name} is not a list of numbers with decimal points") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"the entry {name} has numbers that are not finite")
    return numbers
