"""Stills come out right with no option, and their rows say what was mended."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from fusion.sources.palettes import colours_of
from fusion.sources.telemetry import picture_rows
from pipelines import fuse_archive
from support.images import encoded, read_image, read_rows, texture
from support.nights import in_this_process

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
COUNTS = texture(60, 80) * np.uint16(4) + 29_200
DYES = "nuclei", "actin"
OME = """<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"
UUID="urn:a"><Image><Pixels DimensionOrder="{}" SizeC="2" SizeZ="3" SizeT="1">
<Channel Name="nuclei"/><Channel Name="actin"/>{}</Pixels></Image></OME>"""


@pytest.fixture
def fused(tmp_path):
    """From files, to each scene's pixels and what was mended in it."""

    def fuse(files, **options):
        for key, data in files.items():
            (tmp_path / "in" / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / key).write_bytes(data)
        with in_this_process():
            summary = fuse_archive(tmp_path / "in", tmp_path / "out", metrics="none", **options)
        assert summary.failures == []
        rows = read_rows(tmp_path / "out")
        return {r["scene"]: (read_image(tmp_path / "out" / r["output"]), r["mended"]) for r in rows}

    return fuse


def telemetry(rows):
    words = np.zeros((rows, 80), np.uint16)
    words[0, :40] = np.random.default_rng(1).integers(0, 65536, 40)
    return words


def pages(frames, description):
    first, *others = map(Image.fromarray, frames)
    return encoded(first, "tiff", save_all=True, append_images=others, description=description)


def focus_stack(sharp, order):
    strips = np.arange(sharp.shape[1]) * 3 // sharp.shape[1]
    return [np.where(strips == strip, sharp, gaussian_filter(sharp, 2.5)) for strip in order]


def test_rows_of_telemetry_are_cut_off(fused):
    thermals = {"clean": [COUNTS], "footer": [COUNTS, telemetry(3)], "head": [telemetry(2), COUNTS]}
    files = {f"ir/{name}.png": encoded(np.vstack(rows)) for name, rows in thermals.items()}
    files |= {f"vis/{name}.png": encoded(texture(60, 80, seed=1)) for name in thermals}
    results = fused(files, method="average")
    for name in ("footer", "head"):
        assert_array_equal(results[name][0], results["clean"][0])
    assert [results[name][1] for name in thermals] == [[], ["telemetry"], ["telemetry"]]


@pytest.mark.parametrize("stuck", [0, 65535])
def test_a_dead_pixel_hides_no_telemetry(stuck):
    counts = np.vstack([COUNTS, telemetry(2)])
    counts[10, 10] = stuck
    assert len(counts[picture_rows(counts[..., None])]) == 60


@pytest.mark.parametrize("level", [0, 45_000], ids=["a black bar", "a hot pipe"])
@pytest.mark.parametrize("rows", [2, 4])
def test_rows_that_only_stand_out_are_no_telemetry(level, rows):
    edge = np.full((rows, 80), level, np.uint16) + texture(rows, 80) * bool(level)
    assert picture_rows(np.vstack([COUNTS, edge])[..., None]) == slice(0, 60 + rows)


def test_a_row_says_that_a_palette_was_undone(fused):
    ironbow = np.rint(255 * colours_of("flir-iron")[texture()]).astype(np.uint8)
    files = {"ir/a.png": encoded(ironbow), "vis/a.png": encoded(0 * texture())}
    pixels, mended = fused(files, method="maximum")["a"]
    assert np.abs(pixels.squeeze().astype(int) - texture()).mean() < 2
    assert mended == ["palette"]


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_a_soft_alpha_is_kept(fused, kind):
    distance = np.hypot(*(np.indices((64, 80)) - 32))
    alpha = np.rint(255 * np.clip((30 - distance) / 6, 0, 1)).astype(np.uint8)
    frames = [np.dstack([texture(seed=seed, bands=3), alpha]) for seed in (0, 1)]
    files = {f"ring/{n}.{kind}": encoded(frame, kind) for n, frame in enumerate(frames)}
    pixels, _ = fused(files, task="multi-focus", method="average")["ring"]
    assert_array_equal(pixels[..., 3], alpha)


@pytest.mark.parametrize(
    ("description", "channels_first"),
    [
        (OME.format("XYCZT", ""), True),
        (OME.format("XYZCT", ""), False),
        ("ImageJ=1.54\nimages=6\nchannels=2\nslices=3\n", True),
    ],
)
def test_each_of_a_microscopes_channels_has_its_own_focus(
    fused, tmp_path, description, channels_first
):
    sharp = [texture(48, 72, seed) for seed in (0, 1)]
    stacks = [focus_stack(sharp[0], [0, 1, 2]), focus_stack(sharp[1], [1, 2, 0])]
    groups = zip(*stacks, strict=True) if channels_first else stacks
    files = {"cells.tif": pages([frame for group in groups for frame in group], description)}
    files |= {f"{DYES[n]}.tif": pages(stack, "") for n, stack in enumerate(stacks)}
    results = fused(files, task="multi-focus")
    assert results["cells"][1] == ["channels"]
    with rasterio.open(tmp_path / "out/fused/focus-sr/cells.tif") as cells:
        assert cells.descriptions == (DYES if "OME" in description else (None, None))
        for band, dye in zip(cells.read(), DYES, strict=True):
            assert np.abs(band.astype(int) - results[dye][0]).mean() < 0.5


def test_a_file_that_holds_one_channel_of_a_set_is_a_plain_stack(fused):
    planes = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}"><UUID>urn:{"ab"[c]}</UUID></TiffData>'
        for c in (0, 1)
        for z in range(3)
    )
    data = pages(focus_stack(texture(), [0, 1, 2]), OME.format("XYCZT", planes))
    assert fused({"nuclei.tif": data}, task="multi-focus", method="average")["nuclei"][1] == []
