"""Staged tiles and calibrated surveys, as they were first stored, open whole. Never make them anew.

The tile holds `COUNTS`. The surveys are of made scenes whose bands lie two pixels off their pan.
"""

from pathlib import Path

import numpy as np
import pytest
import rasterio

from fusion.catalogue import create_method
from fusion.scene.survey import decode_survey
from fusion.tasks import PANSHARPEN, SAR_OPTICAL
from pipelines.formats.cog import Layout, StoredTile, describing_tags, join_tiles
from pipelines.formats.picture import Metadata
from pipelines.storage import Spliced

STORED = Path(__file__).with_name("stored")
COUNTS = np.arange(16 * 16 * 2, dtype=np.uint16).reshape(16, 16, 2)


def context_of(name, task):
    method, data = (
        create_method(name, task, {}),
        (STORED / f"camera-{name}-2.safetensors").read_bytes(),
    )
    return method, decode_survey(data, name, method).context


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_staged_tile_joins_into_its_pixels():
    layout = Layout((16, 16), 2, COUNTS.dtype, None, 16)
    tile = StoredTile(Spliced.of_file(STORED / "staged-tile-2.bin").read)
    file = join_tiles(layout, [tile], lambda fill: describing_tags(layout, fill, Metadata(), 1, {}))
    with rasterio.MemoryFile(file.read()) as memory, memory.open() as raster:
        assert np.array_equal(raster.read().transpose(1, 2, 0), COUNTS)
    assert tile.notes == {"windows": 1}


@pytest.mark.parametrize("name", ["local-regression", "mtf-glp-hpm"])
def test_a_calibrated_survey_keeps_its_offset_and_its_blur(name):
    method, [band] = context_of(name, PANSHARPEN)
    assert method.found_offset([band]) == pytest.approx(2, abs=0.05)
    assert band.fit.sensor.placement.offset == pytest.approx((0, -2), abs=0.05)
    assert band.fit.sensor.blur == pytest.approx(0.4, abs=0.02)


def test_a_survey_of_radar_keeps_its_level():
    assert context_of("radar-structure", SAR_OPTICAL)[1] == (0.5, 0.125)
