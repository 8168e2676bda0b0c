import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fusion.sources.lettering import erased, find_lettering
from support.images import encoded, texture

CLOCK = "2026-12-25 23:59:51"
GROUND = cv2.GaussianBlur(texture(240, 320), (0, 0), 3) // 2 + 40


def compressed(picture):
    return np.asarray(Image.open(io.BytesIO(encoded(picture, "jpeg", quality=80))))


def with_clock(place, size, shade, outline):
    picture = Image.fromarray(GROUND)
    font = ImageFont.load_default(size)
    stroke = {"stroke_width": outline, "stroke_fill": 255 - shade}
    ImageDraw.Draw(picture).text(place, CLOCK, shade, font, **stroke)
    return np.asarray(picture)


@pytest.mark.parametrize("place", [(4, 2), (110, 214)], ids=["top", "bottom"])
@pytest.mark.parametrize("size", [14, 20])
@pytest.mark.parametrize(("shade", "outline"), [(255, 0), (0, 0), (255, 1)])
def test_a_clock_is_erased(place, size, shade, outline):
    picture = compressed(with_clock(place, size, shade, outline))
    clean = erased(picture, find_lettering(picture))
    assert GROUND.min() - 10 < clean.min() < clean.max() < GROUND.max() + 10
    assert np.array_equal(clean[40:200], picture[40:200])


def test_someone_behind_the_clock_stays_whole():
    picture = with_clock((4, 10), 14, 255, 0).copy()
    picture[2:60, 60:72] = np.maximum(picture[2:60, 60:72], 200)
    assert erased(picture, find_lettering(picture))[2:60, 60:72].min() >= 200


@pytest.mark.parametrize("thing", ["windows", "frames", "posts", "people"])
def test_a_row_of_warm_things_is_no_clock(thing):
    picture = GROUND.copy()
    for number, x in enumerate(range(20, 300, 14)):
        if thing == "people":
            cv2.ellipse(picture, (x, 22 + number % 3), (2, 6), 0, 0, 360, 240, -1)
            cv2.circle(picture, (x, 14 + number % 3), 2, 240, -1)
        else:
            width, line = {"windows": (8, -1), "frames": (8, 1), "posts": (1, -1)}[thing]
            cv2.rectangle(picture, (x, 10), (x + width, 22), 240, line)
    assert find_lettering(compressed(picture)) == []


def test_real_thermal_pictures_hold_none(shared):
    files = [
        *(shared / "data/msrs-train/ir").iterdir(),
        *(shared / "data/roadscene-train/IR").iterdir(),
    ]
    assert [file.name for file in files[::4] if find_lettering(cv2.imread(str(file), 0))] == []
