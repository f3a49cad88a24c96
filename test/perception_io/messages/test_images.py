import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from perception_io.errors import InputError
from perception_io.messages.conversion import build, header
from perception_io.messages.images import decode_image, read_image
from perception_io.messages.topics import COMPRESSED_IMAGE, IMAGE

HEIGHT, WIDTH = 48, 64
ROW, COLUMN = np.mgrid[:HEIGHT, :WIDTH]
BGR = np.dstack([40 + 2 * COLUMN, 60 + 2 * ROW, 220 - ROW - COLUMN]).astype(np.uint8)
GREY = BGR[..., 0]
OPAQUE = np.full((HEIGHT, WIDTH), 255, np.uint8)
# BT.601 with video levels, which is what cameras send.
Y, U, V = (
    np.rint(
        BGR @ np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]]).T
        + (16, 128, 128)
    )
    .astype(np.uint8)
    .transpose(2, 0, 1)
)


def mosaic(pattern):
    channel = np.array(["bgr".index(letter) for letter in pattern]).reshape(2, 2)
    return BGR[ROW, COLUMN, channel[ROW % 2, COLUMN % 2]]


def semi_planar(first, second):
    return np.vstack([Y, np.dstack([first[::2, ::2], second[::2, ::2]]).reshape(-1, WIDTH)])


RGB_FAMILY = {
    "bgr": BGR,
    "rgb": BGR[..., ::-1],
    "bgra": np.dstack([BGR, OPAQUE]),
    "rgba": np.dstack([BGR[..., ::-1], OPAQUE]),
    **{f"bayer_{pattern}": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}
SAMPLES = {
    **{f"{name}8": samples for name, samples in RGB_FAMILY.items()},
    **{f"{name}16": samples.astype(np.uint16) * 257 for name, samples in RGB_FAMILY.items()},
    **dict.fromkeys(("yuv422", "uyvy"), np.dstack([U[:, ::2], Y[:, ::2], V[:, ::2], Y[:, 1::2]])),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), np.dstack([Y[:, ::2], U[:, ::2], Y[:, 1::2], V[:, ::2]])),
    "nv12": semi_planar(U, V),
    "NV21": semi_planar(V, U),
    "8UC3": BGR,
    "mono8": GREY,
    "8UC1": GREY,
    "mono16": GREY.astype(np.uint16) << 8,
}


def raw(encoding, samples, padding=0, order="<", **changes):
    rows = np.ascontiguousarray(samples, samples.dtype.newbyteorder(order)).reshape(len(samples), -1)
    data = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=99)
    fields = {"header": header(5, "camera"), "height": HEIGHT, "width": WIDTH, "encoding": encoding}
    return build(
        IMAGE, fields | {"is_bigendian": order == ">", "step": data.shape[1], "data": data} | changes
    )


def compressed(data, text=""):
    return build(COMPRESSED_IMAGE, {"format": text, "data": bytes(data)})


def assert_close(pixels, expected):
    assert (pixels.dtype, pixels.shape) == (np.uint8, expected.shape)
    assert cv2.absdiff(pixels, expected)[2:-2, 2:-2].max() <= 6


@pytest.mark.parametrize(("padding", "order"), [(0, "<"), (5, "<"), (16, ">")])
@pytest.mark.parametrize("encoding", SAMPLES)
def test_every_encoding_gives_the_same_picture(encoding, padding, order):
    frame = decode_image(raw(encoding, SAMPLES[encoding], padding, order))
    assert (frame.stamp_ns, frame.frame_id) == (5, "camera")
    assert_close(frame.pixels, GREY if encoding in ("mono8", "8UC1", "mono16") else BGR)


@pytest.mark.parametrize("step", [0, WIDTH])
def test_a_step_that_is_unset_or_in_pixels(step):
    assert_close(decode_image(raw("bgr8", BGR, step=step)).pixels, BGR)


@pytest.mark.parametrize("changes", [{"height": HEIGHT * 3 // 2}, {"step": WIDTH * 3 // 2}])
def test_nv12_with_its_chroma_counted_in_the_height_or_the_step(changes):
    assert_close(decode_image(raw("nv12", SAMPLES["nv12"], **changes)).pixels, BGR)


def test_bgr_is_not_copied():
    message = raw("bgr8", BGR, padding=4)
    assert np.shares_memory(decode_image(message).pixels, message.data)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensor_with_fewer_bits_than_its_container(bits):
    counts = np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)
    assert_close(decode_image(raw("mono16", counts)).pixels, GREY)


def test_darkness_in_16_bits_stays_dark():
    noise = np.random.default_rng(0).integers(200, 900, (HEIGHT, WIDTH), np.uint16)
    dusk = (GREY // 32).astype(np.uint16) * 257
    assert decode_image(raw("mono16", noise)).pixels.max() <= 4
    assert decode_image(raw("mono16", dusk)).pixels.max() <= 5


@pytest.mark.parametrize("text", ["", "jpeg", "png", "JPG", "rgb8; jpeg compressed bgr8", "h264"])
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_compressed_whatever_its_format_string(suffix, text):
    assert_close(decode_image(compressed(cv2.imencode(suffix, BGR)[1], text)).pixels, BGR)


@pytest.mark.parametrize("name", ["bgra8", "bgr16", "bayer_rggb8"])
def test_png_with_alpha_16_bits_or_a_mosaic(name):
    message = compressed(cv2.imencode(".png", SAMPLES[name])[1], f"{name}; png compressed ")
    assert_close(decode_image(message).pixels, BGR)


def test_exif_turns_a_file_but_not_a_calibrated_message(tmp_path):
    exif, data = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(GREY).save(data, "JPEG", exif=exif)
    (tmp_path / "straße.jpg").write_bytes(data.getvalue())
    assert read_image(tmp_path / "straße.jpg").shape == (WIDTH, HEIGHT)
    assert decode_image(compressed(data.getvalue())).pixels.shape == (HEIGHT, WIDTH)


def png_that_claims(side):
    data = cv2.imencode(".png", GREY)[1].tobytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (raw("bgr8", BGR[:-1]), "has 9,024 bytes, but 64 x 48 bgr8 needs 9,216"),
        (raw("32FC1", BGR), "unknown image encoding '32FC1'"),
        (raw("bgr8", BGR, width=0), "empty"),
        (raw("yuyv", BGR, width=63), "even width"),
        (raw("mono8", BGR, width=10_000, height=10_000), "the limit is 40,000,000 pixels"),
        (compressed(b""), "not JPEG"),
        (compressed(cv2.imencode(".jpg", BGR)[1][:-150]), "cut off"),
        (compressed(cv2.imencode(".jpg", BGR)[1][:-150].tobytes() + bytes(999)), "is cut off"),
        (compressed(png_that_claims(10_000)), "limit"),
        (compressed(png_that_claims(60_000)), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_the_reason(message, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(message)
