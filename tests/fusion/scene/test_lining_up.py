"""With no options, sources that need it are aligned, and the others are left as they are."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.quality.health import check_scene
from fusion.scene.registration.clues import Clues, Optics
from fusion.scene.scene import Alignment
from fusion.scene.survey import Survey, decode_survey, encode_survey
from fusion.sources.resampling import Affine
from fusion.sources.source import ArraySource
from support.lenses import by_default, seen_through, view, worst_gap
from support.views import moved, noisy, thermal, visible

GRID, SHAPE = visible().shape[:2], (160, 208)


def night(seed=0):
    return noisy(np.full(GRID, 6), seed=seed)


@pytest.fixture(scope="module")
def bent():
    truth = view(GRID, SHAPE, 0.9, bend=0.05)
    return by_default(seen_through(truth, thermal(), SHAPE), visible()), truth


@pytest.mark.filterwarnings("error::fusion.FusionWarning")
@pytest.mark.parametrize(
    "pair",
    [
        lambda: (thermal(), visible()),
        lambda: (moved(thermal(), 1, 1), visible()),
        lambda: (thermal(), night()),
    ],
    ids=["in line", "parallax", "nothing to match"],
)
def test_sources_of_one_size_that_are_not_seen_to_be_off_stay_to_the_pixel(pair):
    fused = fusion.fuse(pair(), method="average", register="auto")
    assert_array_equal(fused, fusion.fuse(pair(), method="average", register="none"))


def test_a_smaller_picture_of_the_same_view_is_only_enlarged():
    scene = by_default(cv2.resize(thermal(), SHAPE[::-1], interpolation=cv2.INTER_AREA), visible())
    assert scene.calibration.transforms[0] == Affine.stretching(GRID, SHAPE)
    assert (scene.calibration.alignment, scene.warnings) == (Alignment.IN_LINE, ())


def test_arrays_of_one_size_are_only_aligned_on_request():
    pair = moved(thermal(), 5, -3), visible()
    assert worst_gap(by_default(*pair), Affine(c=5, f=-3)) < 0.3
    assert_array_equal(*(fusion.fuse(pair, method="average", register=r) for r in (None, "none")))


@pytest.mark.parametrize("shape", [SHAPE, (176, 176)], ids=["one aspect", "another"])
def test_a_narrower_view_is_placed_in_the_whole_picture(shape):
    truth = view(GRID, shape, 0.62, right=0.1)
    scene = by_default(seen_through(truth, thermal(), shape), visible())
    assert worst_gap(scene, truth) < 1
    assert (scene.shape, scene.warnings) == (GRID, ())
    assert isinstance(scene.calibration.transforms[0], Affine)


def test_a_lens_that_bends_is_straightened(bent):
    scene, truth = bent
    assert worst_gap(scene, truth) < 3 * GRID[1] / 1280
    assert not check_scene(scene, fusion.fuse(scene.images, method="average")).doubts


def test_a_sensor_that_looks_another_way_is_put_in_perspective():
    truth = view(GRID, SHAPE, 0.8, lean=0.06)
    assert worst_gap(by_default(seen_through(truth, thermal(), SHAPE), visible()), truth) < 1


def test_a_bent_picture_has_no_seams_and_survives_a_cameras_file(bent):
    scene, method = bent[0], create_method("average", bent[0].task, {})
    assert_array_equal(fuse_scene(scene, method, 96), fuse_scene(scene, method))
    data = encode_survey(Survey(scene.calibration, None))[1]
    assert decode_survey(data, "", None).calibration == scene.calibration


def test_what_the_lenses_say_finds_a_view_that_is_narrower_than_the_search_goes():
    shape = 72, 96
    truth = view(GRID, shape, 0.27)
    clues = Clues(Optics(magnification=1.07 * truth.step))
    assert worst_gap(by_default(seen_through(truth, thermal(), shape), visible(), clues), truth) < 1


def test_a_black_night_is_not_stretched_on_a_guess_and_is_doubted():
    scene = by_default(thermal()[:176, :176], night())
    transform = scene.calibration.transforms[0]
    assert transform.a == transform.e
    assert "misaligned" in check_scene(scene, night()).doubts


def test_frames_that_each_show_too_little_tell_it_together():
    truth = view(GRID, SHAPE)
    infrared, grey = seen_through(truth, thermal(), SHAPE), visible()[..., 1]
    first, *others = (noisy(20 + 0.012 * grey, 4, seed) for seed in range(8))
    assert by_default(infrared, first).calibration.alignment is Alignment.UNSURE
    clues = Clues(moments=lambda: ([ArraySource(infrared), ArraySource(dim)] for dim in others))
    scene = by_default(infrared, first, clues)
    assert scene.calibration.alignment is Alignment.FOUND
    assert worst_gap(scene, truth) < 3
