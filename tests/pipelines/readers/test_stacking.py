"""The manual's recipes for stacking results give the right reflectance. They are run as printed."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

from support import products
from support.products import fuse
from support.rasters import landscape
from support.servers import CHECKOUT

SECTION = (CHECKOUT / "docs/guides/satellites.md").read_text().split("### Stacking results")[1]
CHOOSING, WITH_ODC, WITH_GDAL, WITH_PROGRAMS = re.findall(r"```\w+\n(.*?)```", SECTION, re.S)[:4]
GROUND = landscape(64, ratio=1, bands=4)[1].mean(axis=(0, 1))[2::-1]  # Red, green and blue.
SENTINEL = (GROUND + 75) / 10_000
LANDSAT = ((GROUND + 6000) * 2e-5 - 0.1) / np.sin(np.radians(30))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Landsat, then Sentinel-2 of two baselines side by side, and an order in radiance."""
    folder = tmp_path_factory.mktemp("stacking")
    products.landsat(folder / "in", products.LANDSAT.replace("2024", "2020"), nir=True)
    products.sentinel_2(folder / "in", day="20210301", baseline="0300")
    products.sentinel_2(folder / "in", day="20240301", shift=860)
    products.maxar(folder / "in", tiles=1)
    fuse(folder / "in", folder / "fused", method=["gram-schmidt"])
    return folder


@pytest.mark.parametrize("recipe", [WITH_ODC, WITH_GDAL], ids=["odc-stac", "gdal"])
def test_mixed_results_load_as_a_series_and_as_a_mosaic(results, recipe, monkeypatch):
    monkeypatch.setitem(sys.modules, "sparse", None)  # Dask would take tests/sparse for a library.
    monkeypatch.chdir(results)
    exec(CHOOSING + recipe, names := {})
    series, mosaic = names["series"], names["mosaic"]
    if recipe is WITH_ODC:
        series, mosaic = series.to_array().values.swapaxes(0, 1), mosaic.to_array().values
    else:
        series, mosaic = series.filled(np.nan), mosaic.filled(np.nan)
    assert_allclose(np.nanmean(series, axis=(2, 3)), [LANDSAT, SENTINEL, SENTINEL], atol=1e-3)
    assert_allclose(mosaic[:, :64, 96:], series[2, :, :64, 96:])
    assert_allclose(mosaic[:, :64, :64], series[:2, :, :64, :64].mean(axis=0), atol=1e-6)
    assert np.isnan(mosaic[:, 64:, 96:]).all()


@pytest.mark.skipif(not shutil.which("gdalwarp"), reason="needs GDAL's programs")
def test_gdals_programs_join_two_baselines(results):
    subprocess.run(["bash", "-ec", WITH_PROGRAMS], cwd=results, check=True)
    mosaic = rasterio.open(results / "mosaic.tif").read(masked=True)
    for half in (mosaic[..., :64], mosaic[..., 86:]):
        assert_allclose(half.mean(axis=(1, 2)), SENTINEL, atol=1e-3)
