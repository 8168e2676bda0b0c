"""`--mark-warm`."""

from fractions import Fraction

import av
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from scipy.ndimage import binary_dilation, binary_erosion

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import prepare_scene
from fusion.tasks import task_named
from support.commands import nightfuse
from support.images import encoded, photograph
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


def test_it_is_stronger_than_the_default_and_marks_a_person_in_plain_sight(heat, park, figure):
    plain, marked = (fusion.fuse([heat, park // 8], mark_warm=each) for each in (False, True))
    assert np.median((orangeness(marked) - orangeness(plain))[figure]) > 60


@pytest.mark.parametrize("mark_warm", [False, True])
def test_the_hottest_thing_comes_first_and_its_warm_cover_stays_plain(mark_warm):
    heat, visible = np.full((240, 320), 40, np.uint8), photograph(0)[:240, :320] // 3 + 130
    hot, mild = np.s_[100:120, 100:120], np.s_[100:120, 200:220]
    heat[40:200, 50:270], heat[hot], heat[mild] = 120, 255, 160
    gained = orangeness(fusion.fuse([heat, visible], mark_warm=mark_warm)) - orangeness(visible)
    assert np.median(gained[hot]) > max(2 * np.median(gained[mild]), 80 if mark_warm else 40)
    assert np.abs(gained[140:190, 60:260]).max() < 10


@pytest.mark.parametrize("mark_warm", [False, True])
def test_a_clip_by_day_is_tinted_where_the_thermal_sees(mark_warm, heat, park, figure, tmp_path):
    clips = [write(tmp_path / f"{n}.mp4", [picture] * 3) for n, picture in enumerate((heat, park))]
    flags = "--mask", "visible=0,130,320,110", "--register=none", *["--mark-warm"] * mark_warm
    nightfuse("scene", *clips, "-o", tmp_path / "fused.mp4", *flags)
    with av.open(str(tmp_path / "fused.mp4")) as clip:
        gained = orangeness(next(clip.decode(video=0)).to_ndarray(format="rgb24")) - orangeness(
            park
        )
    assert np.median(gained[:126][figure[:126]]) > 40
    assert abs(np.median(gained[134:][figure[134:]])) < 8


@pytest.mark.parametrize(("seconds", "is_tinted"), [(8, True), (240, False)])
def test_what_is_warm_all_through_a_long_clip_gets_no_tint(
    seconds, is_tinted, park, figure, tmp_path
):
    boiler = np.s_[30:70, 250:270]
    heat = np.tile(np.linspace(50, 90, 240).astype(np.uint8)[:, None], (8, 1, 320))
    heat[:, *boiler], heat[:2, figure] = 210, 210
    rate = Fraction(8, seconds)
    clips = [write(tmp_path / f"{n}.mp4", each, rate) for n, each in enumerate((heat, [park] * 8))]
    nightfuse("scene", *clips, "-o", tmp_path / "fused.mp4", "--register=none", "--mark-warm")
    with av.open(str(tmp_path / "fused.mp4")) as clip:
        frame = next(clip.decode(video=0)).to_ndarray(format="rgb24")
    gained = orangeness(frame) - orangeness(park)
    assert np.median(gained[figure]) > 80
    assert (np.median(gained[boiler]) > 40) == is_tinted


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
