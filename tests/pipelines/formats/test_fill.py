"""Fill that no tag declares is masked, and what only looks like it is not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

from fusion.engine.tiles import whole
from pipelines.formats import decode
from pipelines.formats.picture import Reading
from support.images import texture
from support.rasters import write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
SIDE = 600
ROWS, COLS = np.indices((SIDE, SIDE))
OUTSIDE_SWATH = COLS > 440 + ROWS // 8
OUTSIDE_CIRCLE = np.hypot(ROWS - SIDE / 2, COLS - SIDE / 2) > SIDE / 2
BARS = abs(ROWS - SIDE / 2) > 220
GROUND = texture(SIDE, SIDE).astype(float)
SKY = gaussian_filter(1.0 * (200 + 20 * np.sin(COLS / 30) > ROWS), 2)
SPECKLE = 10 * np.log10(np.random.default_rng(0).gamma(4, 1 / 4, (SIDE, SIDE)))
OFF_THE_MAP = {"crs": None, "transform": None}


@pytest.fixture(params=[10**7, 1], ids=["held", "windowed"])
def opened(request, tmp_path):
    def open_raster(values, dtype, profile):
        data = write_raster(tmp_path / "a.tif", values.astype(dtype), **profile).read_bytes()
        picture = decode(data, "a", Reading(most_values_held=request.param))
        return picture.pages[0].read(whole((SIDE, SIDE))).valid, picture.mended

    return open_raster


@pytest.mark.parametrize(
    ("data", "outside", "fill", "dtype", "profile"),
    [
        pytest.param(GROUND / 25 - 17 + SPECKLE, OUTSIDE_SWATH, 0, "f4", {}, id="radar"),
        pytest.param(GROUND / 25 - 17, OUTSIDE_SWATH, 0, "f4", OFF_THE_MAP, id="radar off a map"),
        pytest.param(GROUND * 8 + 400, OUTSIDE_SWATH, 0, "u2", {}, id="counts"),
        pytest.param(GROUND / 2 + 30, OUTSIDE_SWATH, 255, "u1", {}, id="a white collar"),
        pytest.param(GROUND * 8 - 1000, OUTSIDE_CIRCLE, -3024, "i2", OFF_THE_MAP, id="CT"),
    ],
)
def test_a_collar_is_masked(opened, data, outside, fill, dtype, profile):
    valid, mended = opened(np.where(outside, fill, data), dtype, profile)
    assert_array_equal(valid, ~outside)
    assert mended == {"fill"}


@pytest.mark.parametrize(
    ("values", "dtype", "profile"),
    [
        pytest.param(GROUND * 8 * (1 - SKY), "u2", {}, id="a black sea"),
        pytest.param(GROUND + (255 - GROUND) * SKY, "u1", {}, id="a burnt-out cloud"),
        pytest.param(np.where(SKY > 0.5, 0, GROUND), "u1", OFF_THE_MAP, id="a black night sky"),
        pytest.param(np.where(BARS, 0, GROUND * 200), "u2", OFF_THE_MAP, id="a letterbox"),
        pytest.param(np.where(BARS, 0, GROUND / 255), "f4", OFF_THE_MAP, id="one in floats"),
        pytest.param(np.where(SKY > 0.5, -40, GROUND / 9), "f4", OFF_THE_MAP, id="a clipped sky"),
        pytest.param(np.where(OUTSIDE_CIRCLE, -1024, GROUND), "i2", OFF_THE_MAP, id="air in a CT"),
    ],
)
def test_what_only_looks_like_a_collar_is_data(opened, values, dtype, profile):
    assert opened(values, dtype, profile) == (None, set())
