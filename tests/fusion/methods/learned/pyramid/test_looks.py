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
from fusion.quality.metrics.bodies import Body, in_lab
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE

METHOD = "learned-pyramid"


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def contrast(image, figure):
    around = binary_dilation(figure, iterations=12) & ~binary_dilation(figure, iterations=3)
    return grey(image)[binary_erosion(figure)].mean() - grey(image)[around].mean()


def share_kept(infrared, fused, figure):
    left, top, cols, rows = cv2.boundingRect(figure.view(np.uint8))
    return Body.within(np.s_[top : top + rows, left : left + cols], infrared).share_kept(
        infrared, fused
    )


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


@pytest.mark.parametrize("in_colour", [True, False])
def test_the_suns_glare_does_not_hide_one(heat, park, figure, in_colour):
    visible = veiled(park, 255, 55)
    fused = fusion.fuse([heat, visible if in_colour else grey(visible)], method=METHOD)
    assert share_kept(heat, fused, figure) > 0.5


@pytest.mark.parametrize("in_colour", [True, False])
@pytest.mark.parametrize("size", [0.25, 1, 3])
@pytest.mark.parametrize(
    "clothes", [(25, 25, 25), (70, 100, 170), (130, 130, 120), (235, 235, 235)]
)
def test_by_day_no_size_and_no_clothes_lose_a_person(park, figure, clothes, size, in_colour):
    matrix = cv2.getRotationMatrix2D((160, 128), 0, size)
    figure = cv2.warpAffine(figure.view(np.uint8), matrix, (320, 240)).view(bool)
    heat = cv2.GaussianBlur(np.where(figure, 150, 70).astype(np.uint8), (0, 0), 0.8)
    park[figure] = clothes
    fused = fusion.fuse([heat, park if in_colour else grey(park)], method=METHOD)
    assert share_kept(heat, fused, figure) > 0.5


@pytest.mark.parametrize("ground", [50, 110, 150])
def test_by_day_in_colour_a_person_keeps_the_pattern_of_their_clothes(park, figure, ground):
    heat = cv2.GaussianBlur(np.where(figure, 150, 70).astype(np.uint8), (0, 0), 0.8)
    stripes = np.broadcast_to(np.arange(240)[:, None] // 4 % 2 == 0, figure.shape)
    park[binary_dilation(figure, iterations=20)] = ground
    park[figure & stripes], park[figure & ~stripes] = ground + 20, ground - 20
    fused = grey(fusion.fuse([heat, park], method=METHOD))
    within = binary_erosion(figure, iterations=2)
    assert fused[within & stripes].mean() - fused[within & ~stripes].mean() > 24


def test_a_warm_road_and_a_mild_house_keep_their_colours(park, figure):
    heat = np.where(figure, 200, 70).astype(np.uint8)
    heat[190:215], heat[40:160, 20:120] = 130, 105
    moved = np.linalg.norm((in_lab(fusion.fuse([heat, park])) - in_lab(park))[..., 1:], axis=2)
    assert np.mean(moved[~binary_dilation(figure, iterations=3)] > 10) < 0.005


@pytest.mark.parametrize("exposure", [1, 0.3])
def test_a_camera_that_goes_grey_keeps_its_background(park, figure, exposure):
    heat = np.where(figure, 200, np.linspace(40, 110, 240)[:, None]).astype(np.uint8)
    visible = np.uint8(park * exposure)
    in_colour, in_grey = (fusion.fuse([heat, each]) for each in (visible, grey(visible)))
    far = ~binary_dilation(figure, np.ones((3, 3)), iterations=48)
    assert np.abs(grey(in_colour).astype(int) - in_grey)[far].max() <= 2
    assert_array_equal(fusion.fuse([heat, np.dstack([grey(visible)] * 3)])[..., 2], in_grey)


def test_without_the_tint_luminance_shows_the_bodies(heat, park):
    plain = fusion.fuse([heat, park], tint=False)
    assert np.abs(grey(plain).astype(int) - fusion.fuse([heat, grey(park)])).mean() < 0.5
    assert (plain[..., 0].astype(int) - plain[..., 2] - park[..., 0] + park[..., 2]).max() < 60


def test_glare_keeps_the_infrareds_edges(heat, park):
    sources = [heat, veiled(park * 0.2, 255, 55)]
    scores = fusion.score(sources, fusion.fuse(sources, method=METHOD), "glare_detail")
    assert scores["glare_detail"] >= 0.65


def test_daylight_leaves_dark_clothes_dark_and_the_sky_as_it_is(heat, park, figure):
    park[figure] = 25
    heat[:30] += np.random.default_rng(0).integers(12, size=heat[:30].shape, dtype=np.uint8)
    change = grey(fusion.fuse([heat, park], method=METHOD)).astype(int) - grey(park)
    assert np.abs(change[binary_erosion(figure)]).mean() < 15  # A tint lightens black a little.
    sky = change[:30, 220:]
    assert sky.min() > -15
    assert sky.std() < 2  # The infrared has 3.5 levels of noise there.


def test_daylight_takes_only_the_edges_of_a_wall_that_is_faintly_warm(park):
    park[40:140, 40:140] = 120
    cold, warm = np.full((2, 240, 320), 80, np.uint8)
    warm[70:110, 70:110] += 6
    before, after = (with_survey_of([cold, park], [each, park]) for each in (cold, warm))
    assert_array_equal(after[85:95, 85:95], before[85:95, 85:95])
    assert np.abs(after.astype(int) - before).max() <= 8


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
    assert np.abs(after.astype(int) - before)[:, 200:].max() <= 1


def test_a_camera_that_was_surveyed_at_noon_shows_the_night(heat, park):
    night = [heat, park // 8]
    assert_array_equal(with_survey_of([heat, park], night), fusion.fuse(night, method=METHOD))
