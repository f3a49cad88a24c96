"""The ground's colour and reflectance, seen from above: asphalt, pavements, worn paint and shadows.

Rows run along x and columns along the offset. The texture is kept at every pair of halvings (a rip-map),
because a distant pixel covers metres along the road and only centimetres across it.
"""

import cv2
import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.markings import Paint
from crosswalk_tracker.lab.simulation.street.raster import channels, fill_quads, mix, pack, spread, squeeze
from crosswalk_tracker.lab.simulation.street.road import PAVEMENT_M, PERIOD_M, Road
from crosswalk_tracker.lab.simulation.street.scenery import DECAL, Scenery
from perception_io.jit import kernel

ROWS, COLUMNS = 4096, 1024
ROW_M, COLUMN_M = PERIOD_M / ROWS, 0.02
HALVINGS = 8
TILE = 512  # Rows after which the grain repeats.

PAVEMENT, KERB_TOP, KERB_FACE = (150, 158, 165, 62), (182, 186, 188, 70), (92, 95, 98, 60)
GRASS = (66, 122, 92, 85)


def blotches(rng: np.random.Generator, shape: tuple[int, int], cell: tuple[int, int]) -> np.ndarray:
    """Smooth noise of about unit variance, which repeats down its rows."""
    coarse = rng.standard_normal((shape[0] // cell[0], shape[1] // cell[1] + 1), np.float32)
    padded = np.pad(coarse, ((2, 2), (0, 0)), mode="wrap")
    smooth = cv2.resize(padded, (shape[1], shape[0] + 4 * cell[0]), interpolation=cv2.INTER_CUBIC)
    return smooth[2 * cell[0] : -2 * cell[0]]


def _bare_tile(road: Road, rng: np.random.Generator) -> np.ndarray:
    offset = (np.arange(COLUMNS) + 0.5 - COLUMNS / 2) * COLUMN_M
    past_kerb = np.abs(offset) - road.half_width_m
    grey = rng.uniform(78, 118)
    surfaces = np.array(
        [(grey + 3, grey + 1, grey, rng.uniform(18, 32)), KERB_FACE, KERB_TOP, PAVEMENT, GRASS]
    )
    profile = surfaces[np.digitize(past_kerb, (0, 0.12, 0.3, PAVEMENT_M))].astype(np.float32)
    shape = (TILE, COLUMNS)
    tone = 1 + 0.04 * blotches(rng, shape, (1, 1)) + 0.02 * blotches(rng, shape, (16, 30))
    tone += 0.035 * blotches(rng, shape, (256, 24))  # Tyres polish the road in long streaks.
    joints = (np.arange(TILE)[:, None] % 16 == 0) | (np.arange(COLUMNS) % 40 == 0)
    tone[joints & (past_kerb > 0.3) & (past_kerb < PAVEMENT_M)] *= 0.82
    return pack(tone[..., None] * profile)


def _paint_left(wear: float, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 256 for each texel of a tile. Paint flakes off in patches, and most along wheel tracks."""
    shape = (TILE, COLUMNS)
    scuffing = sum(0.58 * blotches(rng, shape, cell) for cell in ((1, 2), (8, 10), (128, 30)))
    left = np.clip(0.5 + 0.7 * (scuffing + 2.4 * (1 - 2 * wear) * abs(1 - 2 * wear) ** 0.5), 0, 1)
    return (256 * (1 - 0.3 * wear) * left).astype(np.int16)


def _draw(texture: np.ndarray, road: Road, quads: np.ndarray, colour: tuple[float, ...]) -> None:
    """Fill world quadrilaterals, and their images in the periods before and after."""
    column = (quads[..., 1] - road.centre_y(quads[..., 0])) / COLUMN_M + COLUMNS / 2
    for shift in (-ROWS, 0, ROWS):
        texels = np.stack([column, quads[..., 0] / ROW_M + shift], axis=-1)
        fill_quads(texture, texels, int(pack(colour)))


@kernel
def _compose(
    out: np.ndarray, bare: np.ndarray, painted: np.ndarray, paint_left: np.ndarray, light: np.ndarray
) -> None:
    for row in range(ROWS):
        for column in range(COLUMNS):
            under, over = spread(bare[row % TILE, column]), spread(painted[row, column])
            surface = squeeze(mix(under, over, np.int64(paint_left[row % TILE, column])))
            lit = surface & 0xFF000000  # A LiDAR brings its own light.
            for shift in (0, 8, 16):
                level = ((surface >> shift) & 255) * ((light[row, column] >> shift) & 255) >> 7
                lit |= min(level, 255) << shift
            out[row, column] = lit


def build_texture(
    road: Road, paint: list[Paint], scenery: Scenery, spec: DriveSpec, rng: np.random.Generator
) -> np.ndarray:
    """The rip-map. Halving `i` of an axis of `n` texels begins at `2n - (2n >> i)`."""
    bare = _bare_tile(road, rng)
    painted = np.tile(bare, (ROWS // TILE, 1))
    for quads, colour in paint:
        _draw(painted, road, quads, colour)

    full = 128 * spec.daylight
    light = np.full((ROWS, COLUMNS), pack((full, full, full, 0)))
    casters = scenery.quads[scenery.kinds != DECAL]
    above_m = np.maximum(casters[..., 2] - road.height(casters[..., 0]), 0)
    shade = tuple(full * (1 - spec.shadows * share) for share in (0.85, 0.97, 1.05, 0))  # Skylight is blue.
    _draw(light, road, casters - above_m[..., None] * scenery.to_sun / scenery.to_sun[2], shade)

    ripmap = np.zeros((2 * ROWS, 2 * COLUMNS), np.uint32)
    _compose(ripmap, bare, painted, _paint_left(spec.wear, rng), light)
    texels = channels(ripmap)
    for size in (COLUMNS >> i for i in range(HALVINGS)):
        start = 2 * (COLUMNS - size)
        source, target = texels[:ROWS, start : start + size], texels[:ROWS, start + size :][:, : size // 2]
        cv2.resize(source, (size // 2, ROWS), target)
    for size in (ROWS >> i for i in range(HALVINGS)):
        start = 2 * (ROWS - size)
        source = texels[start : start + size]
        cv2.addWeighted(source[::2], 0.5, source[1::2], 0.5, 0, texels[start + size :][: size // 2])
    return ripmap


@kernel(inline="always")
def sample(ripmap: np.ndarray, row: int, column: int, row_halvings: int, column_halvings: int) -> int:
    """The spread pixel at a place given in 1/256 texels of the full texture, interpolated both ways."""
    rows, columns = ROWS >> row_halvings, COLUMNS >> column_halvings
    row = (row >> row_halvings) - 128
    column = min(max((column >> column_halvings) - 128, 0), (columns - 1) * 256 - 1)
    near = np.uint64(2 * (ROWS - rows) + ((row >> 8) & (rows - 1)))
    far = np.uint64(2 * (ROWS - rows) + (((row >> 8) + 1) & (rows - 1)))
    right = np.uint64(2 * (COLUMNS - columns) + (column >> 8))
    left = right + np.uint64(1)
    return mix(
        mix(spread(ripmap[near, right]), spread(ripmap[near, left]), column & 255),
        mix(spread(ripmap[far, right]), spread(ripmap[far, left]), column & 255),
        row & 255,
    )


@kernel(inline="always")
def texel_of(x: float, offset: float) -> tuple[int, int]:
    """The row and column that `sample` takes."""
    return int(x * (256 / ROW_M)), int(offset * (256 / COLUMN_M)) + COLUMNS * 128
