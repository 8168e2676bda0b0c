"""What every method in the catalogue promises. A new one is tested here with no more work."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.catalogue import create_method, method_names, suits
from fusion.engine.running import Engine, fuse_scene, joined
from fusion.engine.tiles import whole
from fusion.scene.preparation import prepare_scene
from fusion.scene.survey import Survey, decode_survey, encode_survey
from fusion.tasks import TASKS
from support.images import texture
from support.networks import write_blurring_mean


def cases():
    """Each method with the first two tasks that it suits, and each task with its default."""
    for method in method_names():
        yield from [(method, name) for name, task in TASKS.items() if suits(method, task)][:2]
    yield from ((task.default_method, name) for name, task in TASKS.items())


CASES = list(dict.fromkeys(cases()))
pytestmark = pytest.mark.parametrize(("method", "task"), CASES)


@pytest.fixture(autouse=True)
def a_model_for_onnx(method, task, tmp_path, monkeypatch):
    if method == "onnx":
        settings = {"weights": write_blurring_mean(tmp_path / "model.onnx")}
        monkeypatch.setitem(TASKS[task].default_settings, method, settings)


def pair(rows=48, cols=56, seed=0):
    return [texture(rows, cols, seed + n, bands=3) for n in range(2)]


def for_task(task, sources):
    return [sources[0][..., 0], sources[1][::4, ::4]] if task == "pansharpen" else sources


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (33, 17), (3, 90)])
def test_any_size_keeps_its_shape_and_stays_finite(method, task, shape):
    fused = fusion.fuse([image / np.float32(255) for image in pair(*shape)], task, method)
    scale = create_method(method, TASKS[task], {}).scale
    assert fused.shape == (shape[0] * scale, shape[1] * scale, 3)
    assert fused.dtype == np.float32
    assert np.isfinite(fused).all()


def test_constant_images_give_a_constant(method, task):
    fused = fusion.fuse([np.full((40, 40), level, np.uint8) for level in (90, 140)], task, method)
    assert np.ptp(fused, axis=(0, 1)).max() <= 1


def test_the_result_depends_on_every_source_and_changes_none(method, task):
    sources, others = (for_task(task, pair(seed=seed)) for seed in (0, 9))
    for source in sources:
        source.flags.writeable = False
    fused = fusion.fuse(sources, task, method).astype(int)
    for changed in ([others[0], sources[1]], [sources[0], others[1]]):
        assert np.abs(fusion.fuse(changed, task, method) - fused).mean() > 1


@pytest.mark.parametrize("with_gaps", [False, True])
def test_tiles_match_the_whole_image(method, task, with_gaps):
    sources = pair(140, 152)
    for source in sources:
        source[:, :70] //= 4
    if with_gaps:
        sources = [np.ma.array(source) for source in sources]
        sources[0][50:75, 55:62] = sources[1][50:70, 40:90] = np.ma.masked
    sources = for_task(task, sources)
    scene, chosen = prepare_scene(TASKS[task], sources), create_method(method, TASKS[task], {})
    whole, tiled = fuse_scene(scene, chosen), fuse_scene(scene, chosen, tile_side=64)
    assert np.abs(whole.astype(int) - tiled).max() <= 1


def test_what_invalid_pixels_hold_changes_nothing(method, task):
    missing = np.zeros((48, 56, 3), bool)
    missing[10:30, 20:40] = True
    dark, bright = (
        fusion.fuse(
            [np.ma.array(np.where(missing, fill, image), mask=missing) for image in pair()],
            task,
            method,
        )
        for fill in np.uint8([0, 255])
    )
    assert dark.mask.mean() == pytest.approx(missing.mean(), rel=0.1)
    assert_array_equal(dark.filled(0), bright.filled(0))


def test_a_stored_survey_gives_the_same_pixels(method, task):
    scene, chosen = prepare_scene(TASKS[task], pair()), create_method(method, TASKS[task], {})
    _, data = encode_survey(Survey(scene.calibration, chosen.survey(scene)))
    calibration, context = decode_survey(data, "camera", chosen)
    engine = Engine(prepare_scene(TASKS[task], pair(), calibration=calibration), chosen, context)
    assert_array_equal(joined(engine, engine.fuse(whole(scene.shape))), fuse_scene(scene, chosen))


def test_a_pickled_method_gives_the_same_pixels(method, task):
    scene, chosen = prepare_scene(TASKS[task], pair()), create_method(method, TASKS[task], {})
    travelled = pickle.loads(pickle.dumps(chosen))
    assert_array_equal(fuse_scene(scene, travelled), fuse_scene(scene, chosen))
