"""Degrees, and radiometric JPEGs as whole scenes."""

import json
import math
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from PIL import Image

from pipelines.formats.photo.radiometric import thermogram_of
from support.commands import assert_refused, nightfuse
from support.images import encoded, read_image, texture
from support.nights import Night
from support.rasters import write_raster
from support.thermograms import (
    RENDERING,
    camera_record,
    counts_of,
    dji_jpeg,
    flir_jpeg,
    photograph_records,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CELSIUS = np.full((64, 80), 20.0)
CELSIUS[10:20, 50:70] = 60
TAGS = "Planck*", "Atmospheric*", "IRWindow*", "Reflected*", "Emissivity", "*Humidity", "Object*"
PHOTOGRAPH = np.full((128, 160, 3), (90, 140, 180), np.uint8)


def inspection(counts=counts_of(CELSIUS), camera=camera_record(), photo="jpeg", **more):  # noqa: B008
    """Its thermal frame has the photograph's scale, and lies 8 right of the middle and 4 above."""
    own = photograph_records(PHOTOGRAPH, 2, 8, -4, photo) if photo else {}
    return flir_jpeg(pixels=np.rint(counts).astype("<u2").tobytes(), more=camera | own, **more)


def fused(folder, *files, flags=()):
    paths = [folder / name for name, _ in files]
    for path, (_, data) in zip(paths, files, strict=True):
        path.write_bytes(data)
    return nightfuse("scene", *paths, "-o", folder / "fused.png", "--metrics=none", *flags)


def degrees_in(folder):
    with rasterio.open(folder / "fused.temperature.tif") as raster:
        assert (raster.dtypes, raster.units) == (("float32",), ("degC",))
        return raster.read(1)


def expected():
    return np.pad(CELSIUS, ((28, 36), (48, 32)), constant_values=np.nan)


@pytest.mark.parametrize("photo", ["jpeg", "png"])
def test_a_jpeg_with_its_photograph_is_a_scene_with_degrees_where_its_camera_says(photo, tmp_path):
    result = fused(tmp_path, ("a.jpg", inspection(photo=photo)), flags=["--method=average"])
    assert "20.0 to 60.0 °C" in result.stdout
    assert_allclose(degrees_in(tmp_path), expected(), atol=0.01)
    assert_allclose(read_image(tmp_path / "fused.png")[:20], PHOTOGRAPH[:20], atol=3)


@pytest.mark.parametrize(("orientation", "turned_by_camera", "turns"), [(6, 0, -1), (1, 1, 1)])
def test_it_is_upright_alone_and_lies_as_its_photograph_beside_that(
    orientation, turned_by_camera, turns, tmp_path
):
    rendering = np.rot90(np.uint8(4 * CELSIUS).repeat(2, 0).repeat(2, 1), turned_by_camera)
    jpeg = "a.jpg", inspection(rendering=rendering, orientation=orientation)
    fused(tmp_path, jpeg)
    assert_allclose(degrees_in(tmp_path), np.rot90(expected(), turns), atol=0.01)
    fused(tmp_path, jpeg, ("b.png", encoded(PHOTOGRAPH)))
    assert_allclose(degrees_in(tmp_path), expected(), atol=0.01)


def test_a_jpeg_without_a_photograph_needs_a_partner(tmp_path):
    assert_refused(fused(tmp_path, ("a.jpg", inspection(photo=None))), "a.jpg", "no photograph")


@pytest.mark.parametrize(("stored", "flags"), [(0.6, ()), (0.95, ("--emissivity=0.6",))])
def test_what_a_surface_reflects_is_taken_off(stored, flags, tmp_path):
    counts = 0.6 * counts_of(CELSIUS) + 0.4 * counts_of(35)
    fused(tmp_path, ("a.jpg", inspection(counts, camera_record(stored, 35))), flags=flags)
    assert_allclose(degrees_in(tmp_path), expected(), atol=0.02)


@pytest.mark.parametrize(
    ("jpeg", "why"),
    [(dji_jpeg(), "not public"), (inspection(camera=camera_record(math.nan)), "damaged")],
    ids=["dji", "damaged"],
)
def test_without_a_formula_there_are_no_degrees_and_a_reason(jpeg, why, tmp_path):
    result = fused(tmp_path, ("a.jpg", jpeg), ("b.png", encoded(RENDERING)))
    assert (result.returncode, why in result.stderr) == (0, True)
    assert not list(tmp_path.glob("*.tif"))


def test_flirs_tiffs_have_the_scale_of_their_xmp(tmp_path):
    counts = np.rint((CELSIUS + 273.15) / 0.04).astype(np.uint16)
    tiff = encoded(counts, "tiff", tiffinfo={700: b"<FLIR:TlinearGain>0.04</FLIR:TlinearGain>"})
    fused(tmp_path, ("a.tif", tiff), ("b.png", encoded(texture())))
    assert_allclose(degrees_in(tmp_path), CELSIUS, atol=0.03)


@pytest.mark.parametrize(
    ("unit", "scale", "values"),
    [("°C", 1, CELSIUS), ("K", 0.01, 100 * (CELSIUS + 273.15)), ("degF", 1, 1.8 * CELSIUS + 32)],
)
def test_a_rasters_own_unit_gives_degrees_on_the_map(unit, scale, values, tmp_path):
    def describe(raster):
        raster.units, raster.scales = [unit], [scale]

    heat = write_raster(tmp_path / "a.tif", np.float32(values), edit=describe)
    visible = write_raster(tmp_path / "b.tif", texture(64, 80)[:32, :40], 15)
    result = nightfuse("scene", heat, visible, "-o", tmp_path / "fused.tif")
    assert "20.0 to 20.0" in result.stdout  # The hot part lies outside the result.
    with rasterio.open(tmp_path / "fused.temperature.tif") as ours, rasterio.open(visible) as grid:
        assert (ours.shape, ours.transform, ours.crs) == (grid.shape, grid.transform, grid.crs)


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path, scenes="a", method="average", metrics="none")
    night.input.publish("plant/b.jpg", inspection())
    night.input.publish("plant/c.jpg", inspection(photo=None))
    night.run()
    return night


def test_an_archive_keeps_degrees_with_their_rows(night):
    plain, whole = night.rows()
    assert (plain["t_max_c"], plain["temperature"]) == (None, None)
    assert (whole["scene"], whole["t_min_c"], whole["t_max_c"]) == ("plant/b", 20, 60)
    assert list(night.summary.unpaired) == ["plant/c.jpg"]
    assert night.redone() == []

    night.output.delete(whole["temperature"])
    assert night.redone() == ["average/plant/b"]
    night.run(cameras={"b": {"emissivity": 0.5}}, camera="plant/{camera}")
    assert night.rows()[1]["t_max_c"] > 80

    night.input.delete("plant/b.jpg")
    night.run(prune=True, prune_anyway=True)
    assert not night.output.list("temperatures")


def test_a_scale_can_be_given_and_anothers_raster_is_not_replaced(night):
    night.output.publish("temperatures/average/a.tif", b"mine")
    [failure] = night.run(temperature_scale=[0.5, -20]).failures
    assert "no row records" in failure.error
    night.output.delete("temperatures/average/a.tif")
    night.run(temperature_scale=[0.5, -20])
    assert [row["t_max_c"] for row in night.rows()] == [texture().max() / 2 - 20, 60]


def test_degrees_are_those_that_the_cameras_printed(shared):
    """Of a spot in the middle. These two show still and even things there."""
    printed = {"04": 12.3, "05": (19.0 - 32) / 1.8}
    for number, spot in printed.items():
        [path] = shared.glob(f"data/flir-commons/rjpeg/{number}*")
        counts, _, constants, _ = thermogram_of(path.read_bytes())
        rows, cols = (slice(side // 2 - 2, side // 2 + 2) for side in counts.shape)
        assert constants.degrees(counts[rows, cols]).mean() == pytest.approx(spot, abs=0.2), number


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_degrees_agree_with_flirs_formula_on_exiftools_tags(shared):
    truths = sorted(shared.glob("data/*/thermal*/*.tif"))
    jpegs = [truth.parents[1] / "rjpeg" / f"{truth.stem}.jpg" for truth in truths]
    told = json.loads(
        subprocess.check_output(["exiftool", "-j", "-n", *map("-FLIR:{}".format, TAGS), *jpegs])
    )
    assert len(told) == 7
    for truth, jpeg, said in zip(truths, jpegs, told, strict=True):
        tags = {name: float(value) for name, value in said.items() if name != "SourceFile"}
        counts, _, constants, _ = thermogram_of(jpeg.read_bytes())
        wanted = by_flirs_formula(np.asarray(Image.open(truth), float), tags)
        assert_allclose(constants.degrees(counts), wanted, atol=0.01)


def by_flirs_formula(counts, tags):
    """In the form of the sample that comes with FLIR's Spinnaker SDK."""
    r1, r2, b, f, o = (tags[f"Planck{name}"] for name in ("R1", "R2", "B", "F", "O"))
    a1, a2, b1, b2, x = (
        tags[f"AtmosphericTrans{name}"] for name in ("Alpha1", "Alpha2", "Beta1", "Beta2", "X")
    )
    air, e, optics = (
        tags["AtmosphericTemperature"],
        tags["Emissivity"],
        tags["IRWindowTransmission"],
    )
    held = 1.5587 + 0.06939 * air - 0.00027816 * air**2 + 0.00000068455 * air**3
    water, way = math.sqrt(tags["RelativeHumidity"] * math.exp(held)), tags["ObjectDistance"] ** 0.5
    tau = x * math.exp(-way * (a1 + b1 * water)) + (1 - x) * math.exp(-way * (a2 + b2 * water))
    shares = {
        "ReflectedApparentTemperature": (1 - e) / e,
        "AtmosphericTemperature": (1 - tau) / (e * tau),
        "IRWindowTemperature": (1 - optics) / (e * tau * optics),
    }
    stray = sum(s * r1 / r2 / (math.exp(b / (tags[n] + 273.15)) - f) for n, s in shares.items())
    return b / np.log(r1 / r2 / ((counts + o) / (e * tau * optics) - stray) + f) - 273.15
