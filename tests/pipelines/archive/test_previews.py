"""Browse images and thumbnails are left out, where what they stand for is there."""

import pytest

from pipelines.archive.pairing import pair_by_layout

SHARPENING, THERMAL, STACK = ("pan", "multispectral"), ("infrared", "visible"), ("frame",)
MAXAR = "order/{0}/26DEC25103000-{1}-0123_01_P001{2}"
PRODUCTS = [("0123_PAN", "P2AS"), ("0123_MUL", "M2AS")]


@pytest.mark.parametrize(
    ("roles", "sources", "previews"),
    [
        (
            SHARPENING,
            [MAXAR.format(*product, ".TIF") for product in PRODUCTS],
            [MAXAR.format(*product, "-BROWSE.JPG") for product in PRODUCTS],
        ),
        (SHARPENING, ["a_pan.tif", "a_ms.tif"], ["a_pan_BROWSE.JPG", "a_ms_BROWSE.JPG"]),
        (SHARPENING, ["pan/a.jp2", "ms/a.jp2"], ["pan/PREVIEW_7.JPG", "ms/PREVIEW_7.JPG"]),
        (SHARPENING, ["pan/a.tif", "ms/a.tif"], ["pan/a_quicklook.tif", "ms/a_quicklook.tif"]),
        (THERMAL, ["ir/1.jpg", "vis/1.jpg"], ["ir/1_thumb_small.jpg", "vis/1_thumb_small.jpg"]),
        (THERMAL, ["ir/1.jpg", "vis/1.jpg"], ["ir/thumbs/1.jpg", "vis/thumbs/1.jpg"]),
        (THERMAL, ["ir/1.jpg", "vis/1.jpg"], ["Previews/ir/1.jpg", "Previews/vis/1.jpg"]),
        (STACK, ["bee/f1.png", "bee/f2.png"], ["bee/thumb_f1.png", "bee/thumb_f2.png"]),
    ],
)
def test_previews_change_nothing(roles, sources, previews):
    pairing = pair_by_layout(sources + previews, roles)
    assert list(pairing.scenes.values()) == [tuple(sources)]
    assert (pairing.ignored, pairing.unpaired) == (sorted(previews), {})


@pytest.mark.parametrize(
    "keys",
    [
        ["ir/thumb.png", "vis/thumb.png", "ir/hand.png", "vis/hand.png"],
        ["preview/ir/1.png", "preview/vis/1.png", "ir/2.png", "vis/2.png"],
        ["ir/1_preview.png", "vis/1_preview.png", "ir/2.png", "vis/2.png"],
    ],
)
def test_an_image_that_stands_for_no_other_is_fused(keys):
    assert len(pair_by_layout(keys, THERMAL).scenes) == 2
