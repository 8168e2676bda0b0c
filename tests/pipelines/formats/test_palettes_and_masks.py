"""Thermal pictures as cameras send them: in any palette, and with a clock burned in."""

import io

import cv2
import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.stats import spearmanr

from fusion.sources.palettes import Palette, recognise_palette
from fusion.sources.source import ArraySource
from pipelines.config.sources import SourceConfig
from pipelines.formats.photo.radiometric import thermogram_of
from pipelines.output.migration.recipes import former_reading
from support.commands import assert_refused, nightfuse
from support.images import encoded, read_image, texture

RAMP = np.tile(np.arange(256, dtype=np.uint8), (48, 1))
HEAT = cv2.resize(texture(16, 20), (160, 128), interpolation=cv2.INTER_CUBIC)


def colours_of(name):
    return matplotlib.colormaps[name](np.arange(256), bytes=True)[:, :3]


def indexed(heat, name):
    picture = Image.fromarray(heat)
    picture.putpalette(colours_of(name).tobytes())
    return picture


@pytest.fixture
def scene(tmp_path):
    """Fuses files by `maximum`, so that over a black visible the result is the heat itself."""

    def run(infrared, *flags, visible=None):
        size = Image.open(io.BytesIO(infrared)).size
        (tmp_path / "ir").write_bytes(infrared)
        (tmp_path / "vis").write_bytes(
            encoded(Image.new("L", size) if visible is None else visible)
        )
        files = tmp_path / "ir", tmp_path / "vis", "-o", tmp_path / "out.png"
        result = nightfuse("scene", *files, "--method", "maximum", "--metrics", "none", *flags)
        result.said = result.stdout + result.stderr
        result.pixels = None if result.returncode else read_image(files[-1]).astype(int)
        return result

    return run


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff"])
def test_in_a_rainbow_hotter_stays_brighter_unasked(scene, kind):
    picture = indexed(RAMP, "jet")
    result = scene(encoded(picture.convert("RGB") if kind == "jpeg" else picture, kind))
    assert np.abs(result.pixels - RAMP).mean() < 2
    assert "--palette" not in result.said


def test_unasked_ironbow_gives_the_white_hot_result(scene):
    result = scene(encoded(indexed(HEAT, "inferno")))
    assert np.abs(result.pixels - HEAT).mean() < 2
    assert "--palette" not in result.said


@pytest.mark.parametrize(
    ("drawn", "named"),
    [("inferno", "auto"), ("inferno", "ironbow"), ("turbo", "auto"), ("jet", "rainbow")],
)
def test_false_colour_gives_the_white_hot_result_within_a_few_levels(scene, drawn, named):
    data = encoded(colours_of(drawn)[HEAT], "jpeg", quality=90)
    result = scene(data, "--palette", f"infrared={named}")
    assert np.abs(result.pixels - HEAT).mean() < 2
    assert "--palette" not in result.said


@pytest.mark.parametrize("heat", [HEAT, HEAT + np.uint16(7000)], ids=["8 bits", "16 bits"])
def test_black_hot_gives_the_white_hot_result(scene, heat):
    expected = scene(encoded(heat)).pixels
    assert_array_equal(scene(encoded(~heat), "--palette", "infrared=black-hot").pixels, expected)


def test_grey_under_a_coloured_marker_is_white_hot():
    picture = np.dstack([HEAT] * 3)
    picture[60:64, 40:120] = 255, 0, 0
    assert recognise_palette(ArraySource(picture)) == Palette("white-hot")


def test_the_few_warm_pixels_of_a_night_tell_the_palette():
    night = HEAT // 12
    night[40:70, 50:60] = HEAT[40:70, 50:60] // 2 + 120
    assert recognise_palette(ArraySource(colours_of("jet")[night])).curve == "jet"


def test_colours_of_no_known_palette_are_warned_of_or_refused(scene):
    data = encoded(texture(bands=3))
    assert "no known palette" in scene(data).said
    assert "palette" not in scene(data, "--palette", "infrared=white-hot").said
    assert_refused(scene(data, "--palette", "infrared=auto"), "/ir: ", "no known palette")
    assert_refused(
        scene(encoded(np.dstack([HEAT] * 3)), "--palette", "infrared=jet"), "not those of"
    )


def test_real_cameras_palettes_give_their_counts_in_order(shared):
    for pattern, name in [("04*", "ironbow"), ("11*", "ironbow"), ("14*", "rainbow-hc")]:
        [file] = (shared / "data/flir-commons/rjpeg").glob(pattern)
        assert recognise_palette(ArraySource(read_image(file))).name == name
    counts = np.rot90(*thermogram_of(file.read_bytes())[:2])
    heat = Palette(name, name).to_heat(read_image(file))[..., 0]
    assert spearmanr(heat[40:-40, :-60].ravel(), counts[40:-40, :-60].ravel()).statistic > 0.95


def test_no_palette_is_applied_to_raw_counts(shared, scene):
    data = (shared / "data/thermal-cameras/rjpeg/FLIR.jpg").read_bytes()
    assert_array_equal(scene(data, "--palette", "infrared=black-hot").pixels, scene(data).pixels)


@pytest.mark.parametrize("role", ["infrared", "visible"])
def test_under_a_mask_the_visible_shows_as_it_is(scene, role):
    visible, masked = texture(128, 160, seed=1, bands=3), np.zeros((128, 160), bool)
    masked[4:14, 10:70] = masked[120:, 150:] = True
    flags = ["--mask", f"{role}=10,4,60,10", "--mask", f"{role}=150,120,99,99"]
    plain, fused = (scene(encoded(HEAT), *given, visible=visible).pixels for given in ([], flags))
    assert_array_equal(fused, np.where(masked[..., None], visible, plain))


def test_a_mask_is_in_its_own_sources_pixels(scene):
    clock = np.zeros((32, 40), np.uint8)
    clock[2:6, 30:38] = 255
    visible = np.zeros((128, 160), np.uint8)
    assert not scene(encoded(clock), "--mask", "infrared=30,2,8,4", visible=visible).pixels.any()


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--mask", "infrared=160,0,5,5", "outside its 160x128 pixels"),
        ("--mask", "infrared=1,2,3", "X,Y,W,H"),
        ("--mask", "infrared=1,2,0,4", "greater than 0"),
        ("--mask", "thermal=1,2,3,4", "unknown role"),
        ("--palette", "infrared=ironbo", "did you mean 'ironbow'"),
    ],
)
def test_a_wrong_mask_or_palette_is_refused(scene, flag, value, cause):
    assert_refused(scene(encoded(HEAT), flag, value), cause)


def test_they_count_for_a_trainings_name_only_where_used_and_however_spelled():
    def facts(**options):
        return former_reading(SourceConfig(**options))

    assert facts().keys().isdisjoint({"palettes", "masks"})
    assert facts(palette={"infrared": "auto"}) != facts()
    spellings = ("1,2,3,4", [1, 2, 3, 4], [[1, 2, 3, 4]], ["1,2,3,4"])
    assert [facts(mask={"visible": box})["masks"] for box in spellings] == [
        {"visible": [(1, 2, 3, 4)]}
    ] * 4
