"""What every method in the catalogue promises. A new one is tested here with no more work."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.catalogue import create_method, method_names
from fusion.engine import fuse_scene
from fusion.scene import prepare_scene
from fusion.tasks import TASKS
from support.images import texture

CASES = [(method, task) for method in method_names() for task in TASKS]
pytestmark = pytest.mark.parametrize(("method", "task"), CASES)


def pair(rows=48, cols=56):
    return [texture(rows, cols, seed, bands=3) for seed in range(2)]


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (33, 17), (3, 90)])
def test_any_size_keeps_its_shape_and_stays_finite(method, task, shape):
    fused = fusion.fuse([image / np.float32(255) for image in pair(*shape)], task, method)
    assert fused.shape == (*shape, 3)
    assert fused.dtype == np.float32
    assert np.isfinite(fused).all()


def test_constant_images_give_a_constant(method, task):
    fused = fusion.fuse([np.full((40, 40), level, np.uint8) for level in (90, 140)], task, method)
    assert np.ptp(fused) <= 1


def test_the_result_depends_on_every_source_and_changes_none(method, task):
    sources = pair()
    for source in sources:
        source.flags.writeable = False
    fused = fusion.fuse(sources, task, method).astype(int)
    other = texture(48, 56, seed=9, bands=3)
    for changed in ([other, sources[1]], [sources[0], other]):
        assert np.abs(fusion.fuse(changed, task, method) - fused).mean() > 1


def test_tiles_match_the_whole_image(method, task):
    sources = pair(139, 150)
    for source in sources:
        source[:, :70] //= 4
    scene, chosen = prepare_scene(TASKS[task], sources), create_method(method, TASKS[task], {})
    whole, tiled = fuse_scene(scene, chosen), fuse_scene(scene, chosen, tile_side=64)
    assert np.abs(whole.astype(int) - tiled).max() <= 1


def test_a_pickled_method_gives_the_same_pixels(method, task):
    scene, chosen = prepare_scene(TASKS[task], pair()), create_method(method, TASKS[task], {})
    travelled = pickle.loads(pickle.dumps(chosen))
    assert_array_equal(fuse_scene(scene, travelled), fuse_scene(scene, chosen))
