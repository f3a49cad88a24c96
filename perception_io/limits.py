"""The largest inputs that are accepted. Anything beyond is refused before memory is set aside for it."""

from perception_io.errors import InputError

MAX_POINTS = 8_000_000  # A 128-ring scan with dual returns has half a million.
MAX_PIXELS = 40_000_000  # 8K video has 33 million.
MAX_IMAGE_SIDE_PX = 16_384
MAX_CHUNK_BYTES = 1 << 30  # Recorders close a chunk at the first message past about a megabyte.


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"the cloud has {count:,} points; the limit is {MAX_POINTS:,}")


def check_image_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise InputError(f"the image is empty ({width} x {height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_IMAGE_SIDE_PX:
        raise InputError(
            f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels "
            f"and {MAX_IMAGE_SIDE_PX:,} a side"
        )
