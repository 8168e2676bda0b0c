"""`--mark-warm`."""

import av
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import binary_dilation, binary_erosion

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import prepare_scene
from fusion.tasks import task_named
from support.commands import nightfuse
from support.images import encoded
from support.nights import Night
from support.recorder import write


def orangeness(image):
    return image[..., 0].astype(int) - image[..., 2]


@pytest.mark.parametrize("method", ["learned-pyramid", "average", "maximum"])
@pytest.mark.parametrize("level", [10, 150, 255], ids=["darkness", "smoke", "glare"])
def test_a_hidden_person_is_tinted_and_nothing_else(method, level, heat, figure):
    sources = [heat.clip(70, None), np.full((*heat.shape, 3), level, np.uint8)]
    plain, marked = (fusion.fuse(sources, method=method, mark_warm=each) for each in (False, True))
    assert orangeness(marked)[binary_erosion(figure)].min() > 80
    far = ~binary_dilation(figure, iterations=4)
    assert np.mean(np.abs(marked.astype(int) - plain)[far] > 1) < 0.01


def test_a_person_in_plain_sight_is_not(heat, park, figure):
    park[figure] = 20
    marked = fusion.fuse([heat, park], method="average", mark_warm=True)
    assert_array_equal(marked[figure], fusion.fuse([heat, park], method="average")[figure])


def test_tiles_have_no_seams(heat, park):
    task = task_named("infrared-visible", mark_warm=True)
    scene = prepare_scene(task, [np.tile(heat, (1, 3)), np.tile(park // 4, (1, 3, 1))])
    method = create_method("average", task, {})
    assert_allclose(np.int16(fuse_scene(scene, method, 243)), fuse_scene(scene, method), atol=1)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_grey_pair_gives_a_colour_file(suffix, heat, figure, tmp_path):
    paths = [tmp_path / name for name in ("ir.png", "vis.png", f"fused.{suffix}")]
    for path, image in zip(paths, (heat, heat * 0 + 9), strict=False):
        path.write_bytes(encoded(image))
    nightfuse("scene", *paths[:2], "-o", paths[2], "--method", "average", "--mark-warm")
    with rasterio.open(paths[2]) as result:
        assert np.median(orangeness(np.dstack(result.read()))[figure]) > 80


def test_marking_makes_an_output_stale(tmp_path):
    night = Night(tmp_path, method="average", metrics="none")
    night.run()
    assert len(night.redone(mark_warm=True)) == 3
    assert night.redone(mark_warm=True) == []


def test_other_tasks_and_many_bands_are_refused(heat):
    with pytest.raises(fusion.SettingsError, match="not for medical"):
        fusion.fuse([heat, heat], "medical", mark_warm=True)
    with pytest.raises(fusion.InputError, match="not 5 bands"):
        fusion.fuse([heat, np.dstack([heat] * 5)], method="average", mark_warm=True)


@pytest.mark.parametrize("method", ["learned-pyramid", "average"])
def test_a_clip_is_tinted_as_a_still_is(method, heat, figure, tmp_path):
    sources = [heat.clip(70, None), np.full_like(heat, 12)]
    clips = [write(tmp_path / f"{n}.mp4", [picture] * 3) for n, picture in enumerate(sources)]
    nightfuse("scene", *clips, "-o", tmp_path / "fused.mp4", "--method", method, "--mark-warm")
    with av.open(str(tmp_path / "fused.mp4")) as clip:
        frame = next(clip.decode(video=0)).to_ndarray(format="rgb24")
    differences = np.abs(frame.astype(int) - fusion.fuse(sources, method=method, mark_warm=True))
    assert differences[binary_erosion(figure, iterations=2)].mean() < 12
    assert differences[~figure].mean() < 3
