"""`sensor_msgs/Image`, `CompressedImage` and picture files to 8-bit grey or BGR, by cv_bridge's rules."""

import io
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image

from perception_io.errors import InputError, unknown_name
from perception_io.limits import MAX_PIXELS, check_image_size
from perception_io.messages.headers import frame_name, stamp_ns
from perception_io.messages.readings import Frame

PICTURE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
JPEG_END = b"\xff\xd9"


class Encoding(NamedTuple):
    channels: int
    sample_bytes: int = 1
    to_bgr: int | None = None


# ROS names a Bayer pattern by its first two scanlines and columns, OpenCV by its second and third.
BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
ENCODINGS = {
    **{
        name: Encoding(channels, bits // 8, to_bgr)
        for bits in (8, 16)
        for name, channels, to_bgr in (
            (f"mono{bits}", 1, None),
            (f"bgr{bits}", 3, None),
            (f"rgb{bits}", 3, cv2.COLOR_RGB2BGR),
            (f"bgra{bits}", 4, cv2.COLOR_BGRA2BGR),
            (f"rgba{bits}", 4, cv2.COLOR_RGBA2BGR),
            (f"{bits}uc1", 1, None),
            (f"{bits}uc3", 3, None),
            (f"{bits}uc4", 4, cv2.COLOR_BGRA2BGR),
            *((f"{pattern}{bits}", 1, code) for pattern, code in BAYER.items()),
        )
    },
    **dict.fromkeys(("yuv422", "uyvy"), Encoding(2, 1, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Encoding(2, 1, cv2.COLOR_YUV2BGR_YUY2)),
    **{name: Encoding(1, 1, code) for name, code in SEMI_PLANAR.items()},
}


def decode_image(msg: Any) -> Frame:
    pixels = _raw(msg) if hasattr(msg, "encoding") else _compressed(msg)
    return Frame(stamp_ns(msg.header), frame_name(msg.header.frame_id), pixels)


def read_image(path: Path | str) -> np.ndarray:
    """A picture file, turned upright if its EXIF tag says so."""
    try:
        return _decompress(Path(path).read_bytes(), 0)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _raw(msg: Any) -> np.ndarray:
    name = msg.encoding.strip().lower()
    if name not in ENCODINGS:
        raise unknown_name("image encoding", msg.encoding, ENCODINGS)
    channels, sample_bytes, to_bgr = ENCODINGS[name]
    width, scanlines, step = int(msg.width), int(msg.height), int(msg.step)
    check_image_size(width, scanlines)
    data = np.frombuffer(msg.data, np.uint8)
    if name in SEMI_PLANAR:
        scanlines, step = _semi_planar_shape(width, scanlines, step, len(data))
    pixel_bytes = channels * sample_bytes
    step = max(step, width * pixel_bytes)  # Some drivers leave it at 0, or give it in pixels.
    needed = (scanlines - 1) * step + width * pixel_bytes
    if len(data) < needed:
        raise InputError(
            f"the image has {len(data):,} bytes, but {width} x {msg.height} {name} needs {needed:,}"
        )
    if (channels == 2 or name in SEMI_PLANAR) and width % 2:
        raise InputError(f"a {name} image needs an even width, not {width}")
    dtype = f"{'>' if msg.is_bigendian else '<'}u{sample_bytes}"
    samples = np.ndarray((scanlines, width, channels), dtype, data, strides=(step, pixel_bytes, sample_bytes))
    pixels = _eight_bit(samples[..., 0] if channels == 1 else samples, has_alpha=channels == 4)
    return pixels if to_bgr is None else cv2.cvtColor(pixels, to_bgr)


def _semi_planar_shape(width: int, height: int, step: int, size: int) -> tuple[int, int]:
    """Scanlines and step of the luma and chroma planes. Drivers may count chroma in either number."""
    if size == step * height and 2 * step == 3 * width:
        step = width
    elif size == step * height and height % 3 == 0:
        return height, step
    if height % 2:
        raise InputError(f"an NV12 or NV21 image needs an even height, not {height}")
    return height * 3 // 2, step


def _compressed(msg: Any) -> np.ndarray:
    # The calibration describes the pixels as stored, so an EXIF rotation must not be applied.
    pixels = _decompress(bytes(msg.data), cv2.IMREAD_IGNORE_ORIENTATION)
    mosaic = BAYER.get(msg.format.lower()[: len("bayer_rggb")])
    return cv2.cvtColor(pixels, mosaic) if mosaic is not None and pixels.ndim == 2 else pixels


def _decompress(data: bytes, flags: int) -> np.ndarray:
    stream = io.BytesIO(data)
    try:  # Only the header is read here, so that an oversized picture is refused before it is unpacked.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            head = PIL.Image.open(stream, formats=PICTURE_FORMATS)
    except PIL.Image.DecompressionBombError:
        raise InputError(f"the image is far beyond the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError):
        raise InputError("the image is not JPEG, PNG, BMP, TIFF, WebP or PPM, or it is damaged") from None
    check_image_size(*head.size)
    # OpenCV would fill in the missing scanlines, which are the ones that show the road.
    if head.format == "JPEG" and data.rfind(JPEG_END, stream.tell()) < 0:
        raise InputError("the JPEG image is cut off")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | flags)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError("the image is damaged, cut off, or has neither 8 nor 16 bits a sample")
    return _eight_bit(pixels)


def _eight_bit(samples: np.ndarray, has_alpha: bool = False) -> np.ndarray:
    if samples.itemsize == 1:
        return samples
    samples = np.ascontiguousarray(samples, np.uint16)
    return cv2.convertScaleAbs(samples, alpha=255 / _white_level(samples[..., :3] if has_alpha else samples))


def _white_level(samples: np.ndarray) -> int:
    """65535, unless the 16 bits hold the unscaled counts of a 10, 12 or 14-bit sensor.

    Such counts leave the top bits unused, share no common factor, and resemble their neighbours. The noise
    of a covered lens meets only the first two conditions, and must stay dark.
    """
    peak = int(samples.max())
    if peak >= 1 << 14 or samples.shape[1] < 3:
        return 65535
    probe = samples[::15].astype(np.int32)
    unscaled = np.gcd.reduce(probe[:, ::7], axis=None) == 1
    neighbour_step = np.abs(probe[:, 2:] - probe[:, :-2]).mean()  # Two apart, to compare one Bayer colour.
    is_picture = neighbour_step < 0.5 * probe.std()
    return next(white for white in (1023, 4095, 16383) if peak <= white) if unscaled and is_picture else 65535
