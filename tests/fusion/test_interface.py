import doctest
import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
import pipelines
from fusion.engine.tiles import cut_tiles
from support.commands import execute
from support.images import texture


@pytest.mark.parametrize("package", [fusion, pipelines])
def test_only_promised_names_are_at_the_top_level(package):
    public = {
        name
        for name in dir(package)
        if not name.startswith("_") and not inspect.ismodule(getattr(package, name))
    }
    assert public == set(package.__all__)


def test_the_documented_example_runs():
    assert doctest.testmod(fusion.api) == (0, 4)


def test_fusing_arrays_imports_no_ray_storage_or_torch():
    program = (
        "import sys, numpy, fusion; fusion.fuse([numpy.eye(9)] * 2);"
        "print({'ray', 'fsspec', 'rasterio', 'torch'} & set(sys.modules))"
    )
    assert execute("python", "-c", program).stdout == "set()\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sr", "stpe": 1}, "did you mean 'step'"),
        ({"method": "sr", "step": 9}, "step=9"),
        ({"method": "sr", "tolerance": float("nan")}, "tolerance"),
        ({"method": "sr", "dictionary": "kvsd"}, "did you mean 'ksvd'"),
        ({"method": "avg"}, "did you mean 'average'"),
        ({"task": "multifocus"}, "did you mean 'multi-focus'"),
        ({"ranges": {"infrared": (9, 1)}}, "range of infrared"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(fusion.SettingsError, match=message):
        fusion.fuse([texture(), texture()], **options)


def test_colour_is_scored_on_bt601_luminance():
    images = [texture(seed=seed, bands=3) for seed in range(3)]
    grey = [np.rint(image @ [0.299, 0.587, 0.114]).astype(np.uint8) for image in images]
    expected = fusion.score(grey[:2], grey[2])
    assert fusion.score(images[:2], images[2]) == pytest.approx(expected, rel=2e-3)


def test_a_result_is_scored_alike_on_either_float_scale():
    *sources, fused = (texture(seed=seed) for seed in range(3))
    expected = fusion.score(sources, fused)
    assert fusion.score(sources, fused / 255) == fusion.score(sources, fused * 1.0) == expected


@given(
    st.tuples(*[st.integers(1, 60)] * 2), st.integers(1, 40), st.integers(0, 9), st.integers(1, 8)
)
def test_tiles_cover_each_pixel_once_and_start_on_the_lattice(shape, side, halo, lattice):
    covered = np.zeros(shape, int)
    for tile in cut_tiles(shape, side, halo, lattice):
        covered[tile.read][tile.keep] += 1
        assert all(span.start % lattice == 0 for span in tile.read)
    assert (covered == 1).all()
