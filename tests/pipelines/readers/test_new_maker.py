"""A maker's knowledge is one module, and no other module has any."""

import re
from datetime import datetime
from pathlib import Path

import pytest
import rasterio

import pipelines
from pipelines import fuse_archive, readers
from support.images import read_rows
from support.rasters import landscape, write_raster

ORBIS = """
from pipelines.formats.picture import Band, Description
from pipelines.readers.interface import RGB, Product, Reader, numbered
from pipelines.spec import METADATA


class Orbis(Reader):
    shape = r"ORB0_0{8}"
    names = {
        r"ORB1_\\d{8}": Product(
            "orbis-1",
            numbered(B5=("green", 0.55), B6=("blue", 0.48), B7=("red", 0.66)),
            needs={"pan": ("B1",), "multispectral": RGB},
            fill=0,
        )
    }
    extras = "logo"

    def companions(self, info):
        return {METADATA: [info.key.rpartition("_")[0] + ".gain"]}

    def describe(self, part, metadata):
        return Description((Band(scale=float(metadata), unit="reflectance"),))
"""
MAKERS = "landsat|sentinel|maxar|worldview|airbus|pl[eé]iades|planetscope|skysat|dji|dahua"


def forget_readers():
    for cached in (readers.readers, readers.readers_for, readers.reader_for, readers.identify):
        cached.cache_clear()


@pytest.fixture
def orbis(tmp_path, monkeypatch):
    (tmp_path / "orbis.py").write_text(ORBIS)  # The one file,
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path)])
    monkeypatch.setattr(readers, "MAKERS", (*readers.MAKERS, "orbis"))  # and the one line.
    forget_readers()
    yield
    forget_readers()


def test_a_new_satellite_pairs_scales_and_shows_in_the_report(orbis, with_report, archive, output):
    pan, bands = landscape(64)
    write_raster(archive / "ORB1_20260301_B1.tif", pan, 15)
    for name, band in {"B5": 1, "B6": 2, "B7": 0, "B9": 0, "logo": 0}.items():
        write_raster(archive / f"ORB1_20260301_{name}.tif", bands[..., band])
    (archive / "ORB1_20260301.gain").write_text("0.0002")

    summary = fuse_archive(archive, output, task="pansharpen", metrics="none")

    [row] = read_rows(output)
    assert ([key[-6:-4] for key in row["sources"]], summary.unpaired) == (
        ["B1", "B7", "B5", "B6"],
        {},
    )
    assert (row["sensor"], row["taken_at"]) == ("orbis-1", datetime(2026, 3, 1))
    with rasterio.open(output / row["output"]) as result:
        assert (result.scales, result.units[0], result.nodata) == ((2e-4,) * 3, "reflectance", 0)
        assert [colour.name for colour in result.colorinterp] == ["red", "green", "blue"]
    page = (output / "report.html").read_text()
    shown = re.findall(r'<img src=".*?" alt="(.*?)"', page.partition('class="exhibit"')[2])
    assert (shown, "orbis-1" in page) == (["pan", "multispectral", row["label"]], True)


def test_only_readers_name_a_maker():
    """But for the decoder of radiometric JPEGs, whose formats go by their makers' names."""
    root = Path(pipelines.__file__).parent
    naming = {path for path in root.rglob("*.py") if re.search(MAKERS, path.read_text(), re.I)}
    assert {path.name for path in naming if path.parent.name != "readers"} <= {"radiometric.py"}
