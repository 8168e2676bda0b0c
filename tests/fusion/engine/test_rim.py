"""Where the thermal's view ends inside the picture."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.engine.running import fuse_scene
from fusion.engine.video.fusing import FrameFuser
from fusion.methods.learned.pyramid.method import LearnedPyramid
from fusion.scene.preparation import Preparation, prepare_scene
from fusion.sources.masks import Masked, Rectangle
from fusion.sources.source import ArraySource
from fusion.tasks import INFRARED_VISIBLE
from support.images import texture

INSIDE = [[1, 0, -60], [0, 1, -40]]


def change_with(infrared, method):
    visible = 30 + texture(240, 320) // 16
    return fusion.fuse([infrared, visible], method=method, register=INSIDE) - visible.astype(int)


def test_the_backgrounds_brightness_has_no_step_there():
    change = change_with(np.full((160, 200), 100, np.uint8), "average")
    assert change[120, 160] > 15
    for profile in (change[100:140].mean(axis=0), change[:, 140:180].mean(axis=1)):
        assert np.abs(np.diff(profile)).max() < 0.15 * change[120, 160]
    assert_array_equal(change[:, :59], 0)


def test_a_person_near_the_edge_stays_in_sight():
    infrared = np.full((160, 200), 30, np.uint8)
    infrared[60:100, 6:18] = infrared[60:100, 96:108] = 250
    change = change_with(infrared, "maximum")
    assert change[120, 72] > 0.85 * change[120, 162]


def as_still(scene, method):
    return fuse_scene(scene, method, tile_side=256)[..., 0]


def as_frame(scene, method):
    return next(FrameFuser(method, has_fixed_gaps=True)([scene], method.survey(scene)))


@pytest.fixture(params=[as_still, as_frame])
def by_default(request):
    def change(infrared, register=INSIDE, masks=()):
        visible = 30 + texture(240, 320) // 16
        source = Masked(ArraySource(visible), masks) if masks else ArraySource(visible)
        sources = [ArraySource(infrared), source]
        preparation = Preparation.checked(INFRARED_VISIBLE, register=register)
        scene = prepare_scene(INFRARED_VISIBLE, sources, preparation)
        assert scene.rim
        return request.param(scene, LearnedPyramid(LearnedPyramid.Settings())) - visible.astype(int)

    return change


@pytest.mark.parametrize(("shape", "shift"), [((160, 200), (-60, -40)), ((240, 320), (-2, 0))])
def test_a_night_that_is_lightened_is_as_light_beyond_the_view(by_default, shape, shift):
    change = by_default(np.full(shape, 100, np.uint8), [[1, 0, shift[0]], [0, 1, shift[1]]])
    assert change[120, 160] > 40
    for profile in (change[100:140].mean(axis=0), change[:, 140:180].mean(axis=1)):
        assert np.ptp(profile) < 4


def test_a_thin_person_at_the_very_edge_is_as_plain_as_in_the_middle(by_default):
    infrared = np.full((160, 200), 60, np.uint8)
    infrared[60:100, :6] = infrared[60:100, 96:102] = 180
    change = by_default(infrared)[110:130].mean(axis=0)
    edge, middle = (change[col : col + 6].mean() - change[30] for col in (60, 156))
    assert edge > 0.8 * middle > 60


def test_a_warm_house_at_the_edge_fades(by_default):
    infrared = np.full((160, 200), 60, np.uint8)
    infrared[30:130, :80] = 180
    change = by_default(infrared)[110:130, :110].mean(axis=0)
    assert np.abs(np.diff(change)).max() < 0.25 * (change[100] - change[30])


def test_tiles_have_no_seams_along_the_edge():
    pair = [texture(160, 600), texture(240, 720, seed=1) // 4]
    preparation = Preparation.checked(INFRARED_VISIBLE, register=INSIDE)
    scene = prepare_scene(INFRARED_VISIBLE, pair, preparation)
    method = LearnedPyramid(LearnedPyramid.Settings())
    assert np.abs(fuse_scene(scene, method, 256) - fuse_scene(scene, method).astype(int)).max() <= 1


def test_a_masked_clock_beyond_the_view_stays_as_it_is(by_default):
    change = by_default(np.full((160, 200), 100, np.uint8), masks=[Rectangle(0, 0, 100, 20)])
    assert_array_equal(change[:20, :100], 0)
    assert change[20:, :50].min() > 30
