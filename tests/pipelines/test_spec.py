import math
from dataclasses import replace
from datetime import datetime

import pytest

from pipelines.config.jobs import SceneConfig
from pipelines.formats.picture import Band, Description
from pipelines.spec import Part, SceneSpec, SourceSpec, Tile
from pipelines.storage import Stored

CHOSEN = {
    "range": {"infrared": (10, 90)},
    "register": "1,0,2,0,1,3",
    "bands": {"visible": ["3", "2", "1"]},
    "nodata": {"infrared": 0},
    "mask": {"visible": [1, 2, 3, 4]},
    "clock_offset": {"infrared": 2.5},
    "mark_warm": True,
}


def spec_with(options, nodata=0.0):
    said = Description((Band("red", "red", 1e-4),), nodata, cloud_mask=("scl.tif", "scl"))
    tile = Part("b.tif", tile=Tile("b.tif", 1, 2), companions={"world": "b.tfw"}, catalogued=said)
    sources = SourceSpec("infrared", (Part("a.tif"),)), SourceSpec("visible", (tile,))
    return SceneSpec("é", sources, options, "gate", taken_at=datetime(2026, 1, 2, 3, 4, 5))


@pytest.mark.parametrize("given", [{}, CHOSEN, {"register": "affine"}])
def test_a_spec_comes_back_from_its_row_as_it_was_but_for_versions(given):
    spec = spec_with(SceneConfig.load(None, given).source_options)
    listed = replace(spec, listed={"a.tif": Stored("etag", 1)})
    assert SceneSpec.from_json(listed.to_json()) == spec


def test_a_nodata_of_nan_comes_back():
    spec = spec_with(SceneConfig.load(None, {"nodata": math.nan}).source_options, math.nan)
    back = SceneSpec.from_json(spec.to_json())
    assert math.isnan(back.options.nodata["visible"])
    assert math.isnan(back.parts[1].catalogued.nodata)
