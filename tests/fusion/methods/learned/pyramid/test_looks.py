"""What the bundled model shows, in made darkness, smoke, glare and daylight."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import binary_dilation, binary_erosion

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import Engine, joined
from fusion.engine.tiles import whole
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE

METHOD = "learned-pyramid"


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def contrast(image, figure):
    around = binary_dilation(figure, iterations=12) & ~binary_dilation(figure, iterations=3)
    return grey(image)[binary_erosion(figure)].mean() - grey(image)[around].mean()


def veiled(picture, level, radius):
    """Opaque around the person, and fading beyond."""
    rows, cols = np.ogrid[:240, :320]
    share = (3 * np.exp(-((rows - 128) ** 2 + (cols - 160) ** 2) / radius**2)).clip(0, 1)[..., None]
    return np.uint8(picture + share * (level - picture.astype(float)))


@pytest.mark.parametrize("in_colour", [True, False])
@pytest.mark.parametrize(
    ("exposure", "veil"), [(0.1, 12), (0.2, 255), (1, 150)], ids=["darkness", "glare", "smoke"]
)
def test_a_person_that_the_visible_hides_stands_out(heat, park, figure, in_colour, exposure, veil):
    visible = veiled(park * exposure, veil, 55)
    fused = fusion.fuse([heat, visible if in_colour else grey(visible)], method=METHOD)
    assert abs(contrast(visible, figure)) < 3
    assert contrast(fused, figure) > 45


def test_the_suns_glare_does_not_hide_one(heat, park, figure):
    assert contrast(fusion.fuse([heat, veiled(park, 255, 55)], method=METHOD), figure) > 20


def test_glare_keeps_the_infrareds_edges(heat, park):
    sources = [heat, veiled(park * 0.2, 255, 55)]
    scores = fusion.score(sources, fusion.fuse(sources, method=METHOD), "glare_detail")
    assert scores["glare_detail"] >= 0.65


def test_daylight_leaves_dark_clothes_and_the_sky_as_they_are(heat, park, figure):
    park[figure] = 25
    heat[:30] += np.random.default_rng(0).integers(12, size=heat[:30].shape, dtype=np.uint8)
    change = grey(fusion.fuse([heat, park], method=METHOD)).astype(int) - grey(park)
    assert np.abs(change[binary_erosion(figure)]).mean() < 4
    sky = change[:30, 220:]
    assert sky.min() > -15
    assert sky.std() < 2  # The infrared has 3.5 levels of noise there.


def test_daylight_takes_nothing_from_a_wall_that_is_faintly_warm(park):
    park[40:140, 40:140] = 120
    cold, warm = np.full((2, 240, 320), 80, np.uint8)
    warm[70:110, 70:110] += 6
    before, after = (with_survey_of([cold, park], [each, park]) for each in (cold, warm))
    assert_array_equal(after, before)


def test_daylight_is_not_doubted_for_taking_little_of_the_infrared(heat, park, figure):
    park[figure] = 25
    assert fusion.check([heat, park], fusion.fuse([heat, park], method=METHOD))["doubts"] == []
    assert fusion.check([heat, park], park)["doubts"] == ["no-detail"]


def with_survey_of(surveyed, sources):
    method = create_method(METHOD, INFRARED_VISIBLE, {})
    context = method.survey(prepare_scene(INFRARED_VISIBLE, surveyed))
    engine = Engine.sharing(prepare_scene(INFRARED_VISIBLE, sources), method, context)
    return joined(engine, engine.fuse(whole(engine.shape)))


def test_a_hot_lorry_does_not_move_a_cameras_background(heat, park):
    night, lorry = park // 5, heat.copy()
    lorry[100:, :80] = 255
    before, after = (with_survey_of([heat, night], [each, night]) for each in (heat, lorry))
    assert np.abs(after.astype(int) - before)[:, 140:].max() <= 1


def test_a_camera_that_was_surveyed_at_noon_shows_the_night(heat, park):
    night = [heat, park // 8]
    assert_array_equal(with_survey_of([heat, park], night), fusion.fuse(night, method=METHOD))
