"""Files whose tags, or the lack of them, change what their numbers mean."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.enums import ColorInterp

from fusion import InputError
from fusion.engine.tiles import whole
from pipelines.formats import decode
from pipelines.formats.picture import Reading
from support.commands import assert_refused, nightfuse
from support.images import encoded, read_image, texture
from support.rasters import fuse_files, landscape, pixels_of, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HELD_OR_WINDOWED = pytest.mark.parametrize("most_values_held", [10**7, 1], ids=["small", "large"])


@pytest.fixture
def tiff(tmp_path):
    def written(pixels, **profile):
        profile = {"crs": None, "transform": None} | profile
        return write_raster(tmp_path / "made.tif", pixels, **profile).read_bytes()

    return written


def read(data, **reading):
    picture = decode(data, "night/7", Reading(**reading))
    return *picture.pages[0].read(whole(picture.pages[0].shape)), picture.warnings


def tagged(*colours):
    def edit(raster):
        raster.colorinterp = [ColorInterp[colour] for colour in colours]

    return edit


@HELD_OR_WINDOWED
@pytest.mark.parametrize(
    ("dtype", "white", "profile"),
    [(np.uint8, 255, {}), (np.uint16, 65535, {}), (np.uint16, 4095, {"nbits": 12}), ("f4", 1, {})],
)
def test_white_is_zero_reads_as_the_plain_file(tiff, dtype, white, profile, most_values_held):
    plain = (texture() / 256 * white).astype(dtype)
    data = tiff(white - plain, photometric="miniswhite", **profile)
    assert_array_equal(read(data, most_values_held=most_values_held)[0][..., 0], plain)


def test_four_bits_span_black_to_white(tiff):
    assert_array_equal(read(tiff(texture() // 16, nbits=4))[0][..., 0], texture() // 16 * 17)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        (np.int16, -9999),
        (np.float32, -9999),
        (np.float32, -3.4028e38),
        (np.uint16, 65535),
        (np.int16, 32767),
        (np.uint16, 0),
        (np.float32, 0),
    ],
)
def test_an_untagged_collar_gives_the_result_of_a_tagged_one(tmp_path, dtype, fill):
    pan, bands = (image.astype(dtype) for image in landscape())
    pan[:, :32], bands[:, :16] = fill, fill

    def fused(name, **tag):
        raster, result = fuse_files(
            write_raster(tmp_path / name / "pan.tif", pan, 15, **tag),
            write_raster(tmp_path / name / "ms.tif", bands, **tag),
        )
        return pixels_of(raster), result.stdout + result.stderr

    (untagged, said), (expected, _) = fused("untagged"), fused("tagged", nodata=float(dtype(fill)))
    assert untagged.mask.mean() == 0.25
    assert_array_equal(untagged.filled(0), expected.filled(0))
    assert "nodata" not in said


@HELD_OR_WINDOWED
def test_fill_is_found_unless_it_is_among_the_data_or_the_user_knows_better(tiff, most_values_held):
    depths = np.linspace(-9999, -100, 64 * 80).astype(np.int16).reshape(64, 80)
    collared = np.where(np.arange(80) < 20, np.int16(-9999), texture())
    assert read(tiff(depths), most_values_held=most_values_held)[1:] == (None, ())
    assert read(tiff(collared), most_values_held=most_values_held)[1].mean() == 0.75
    assert read(tiff(collared), most_values_held=most_values_held, nodata=-1)[1:] == (None, ())


def test_a_saturated_spot_is_no_fill(tmp_path, tiff):
    pan = landscape()[0]
    pan[60:70, 60:70] = 65535
    assert read(write_raster(tmp_path / "pan.tif", pan).read_bytes())[1:] == (None, ())
    pan[-20:, -20:] = 65535  # A fire in the corner of a camera's picture.
    assert read(tiff(pan))[1:] == (None, ())


@pytest.mark.parametrize("white", [65535, 4095])
def test_a_deep_ppm_keeps_its_levels(white):
    counts = texture(bands=3) + np.uint16(1000)
    values = read(f"P6 80 64 {white}\n".encode() + counts.astype(">u2").tobytes())[0]
    assert np.abs(values / 65535 * white - counts).max() < 0.1
    assert_array_equal(read(encoded(texture(bands=3), "ppm"))[0], texture(bands=3))


@pytest.mark.parametrize("count", [2, 4])
def test_a_band_tagged_as_alpha_that_holds_a_picture_is_data(tiff, count):
    bands = texture(bands=count)
    bands[20:44] = 0  # A lake, or a gap between swaths.
    values, valid, [warning] = read(tiff(bands, alpha="yes"))
    assert_array_equal(values, bands)
    assert valid is None
    assert "tagged as alpha" in warning


def test_the_alpha_of_a_png_that_holds_a_picture_cuts_no_holes():
    bands = texture(bands=4)
    bands[:9, :, 3] = 0
    _, valid, [warning] = read(encoded(bands))
    assert valid is None
    assert "--bands" in warning
    assert_array_equal(read(encoded(bands), bands=("alpha",))[0], bands[..., 3:])


@pytest.mark.parametrize("opaque", [255, 65535])
def test_an_untagged_alpha_band_is_a_mask_unless_it_is_asked_for(tiff, opaque):
    alpha = np.tile(np.where(np.arange(64) < 16, 0, opaque).astype(np.uint16), (64, 1))
    data = tiff(np.dstack([landscape()[1], alpha]))
    values, valid, [warning] = read(data)
    assert (values.shape[2], valid.mean()) == (3, 0.75)
    assert "taken for alpha" in warning
    values, valid, warnings = read(data, bands=("1", "2", "3", "4"))
    assert (values.shape[2], valid, warnings) == (4, None, ())


def test_a_band_that_flags_a_few_clouds_is_not_alpha(tiff):
    clouds = np.zeros((64, 64), np.uint16)
    clouds[:9] = 255
    assert read(tiff(np.dstack([landscape()[1], clouds])))[1:] == (None, ())


def test_the_transparent_level_of_a_deep_png_has_no_data():
    counts = texture().astype(np.uint16) + 7000
    counts[:16] = 9
    assert read(encoded(counts, transparency=9))[1].mean() == 0.75


@pytest.mark.parametrize(("kind", "options"), [("png", {}), ("webp", {"lossless": True})])
def test_the_frames_of_an_animation_are_pages(kind, options):
    frames = [texture(seed=seed, bands=3) for seed in range(3)]
    others = list(map(Image.fromarray, frames[1:]))
    pages = decode(
        encoded(frames[0], kind, save_all=True, append_images=others, **options), "x"
    ).pages
    assert_array_equal([page.read(whole(page.shape)).values for page in pages], frames)


@pytest.mark.parametrize(
    ("tags", "pages", "cause"),
    [
        ({254: 1}, 1, "only a thumbnail"),
        ({270: "ImageJ=1.54\nimages=40\nslices=40\n"}, 1, "40 images"),
        ({270: "ImageJ=1.54\nimages=2\nchannels=3\n"}, 2, "3 channels"),
    ],
)
def test_a_tiff_whose_pages_are_not_its_frames_is_refused(tags, pages, cause):
    others = [Image.fromarray(texture())] * (pages - 1)
    with pytest.raises(InputError, match=f"^night/7: .*{cause}"):
        read(encoded(texture(), "tiff", tiffinfo=tags, save_all=True, append_images=others))


def test_deep_cmyk_is_not_taken_for_four_bands_of_light(tiff):
    with pytest.raises(InputError, match="CMYK"):
        read(tiff(texture(bands=4) * np.uint16(257), photometric="cmyk"))


def test_bands_tagged_blue_first_are_not_swapped_in_silence(tmp_path):
    edit = tagged("blue", "green", "red")
    file = write_raster(tmp_path / "a.tif", texture(bands=3), crs=None, transform=None, edit=edit)
    flags = ["--task", "multi-focus", "--method", "average", "-o", tmp_path / "out.png"]
    result = nightfuse("scene", file, file, *flags)
    assert "--bands red,green,blue" in result.stdout + result.stderr


def test_frames_with_their_colours_in_different_orders_are_not_mixed(tmp_path):
    frame, edit = texture(bands=3), tagged("blue", "green", "red")
    files = [
        write_raster(tmp_path / "f1.tif", frame),
        write_raster(tmp_path / "f2.tif", frame[..., ::-1], edit=edit),
    ]
    flags = ["--task", "multi-focus", "--method", "average", "-o", tmp_path / "out.png"]
    assert_refused(nightfuse("scene", *files, *flags), "f2.tif", "--bands red,green,blue")
    assert nightfuse("scene", *files, *flags, "--bands", "red,green,blue").returncode == 0
    assert_array_equal(read_image(flags[-1]), frame)


def test_counts_that_fall_as_heat_rises_are_warned_of(tmp_path):
    def falling(raster):
        raster.scales = [-0.04]

    file = write_raster(tmp_path / "a.tif", texture() + np.uint16(7000), edit=falling)
    result = nightfuse("scene", file, file, "--method", "average", "-o", tmp_path / "out.tif")
    assert "--palette infrared=black-hot" in result.stdout + result.stderr
