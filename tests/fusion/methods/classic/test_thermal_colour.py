import av
import numpy as np
import pytest
from matplotlib import colormaps
from numpy.testing import assert_allclose
from PIL import Image

import fusion
from support.commands import nightfuse
from support.images import encoded
from support.recorder import write

METHOD = "thermal-colour"
RAMP = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
INFERNO = 255 * colormaps["inferno"](RAMP)[..., :3]


@pytest.mark.parametrize("visible", [(90,), (200, 40, 40)], ids=["grey", "red"])
def test_heat_alone_sets_the_colour(visible):
    flat = np.full((*RAMP.shape, len(visible)), visible, np.uint8)
    assert_allclose(fusion.fuse([RAMP, flat], method=METHOD, colours="inferno"), INFERNO, atol=1)


@pytest.mark.parametrize("level", [30, 200])
def test_the_visibles_edges_show_in_shade_and_in_light(level):
    visible = np.full_like(RAMP, level)
    visible[32] = level // 2
    drawn, bare = (fusion.fuse([RAMP, visible], method=METHOD, edges=each) for each in (1, 0))
    darker = (bare.astype(int) - drawn).mean(axis=2)[:, 100:200]
    assert darker[32].min() > 15
    assert not darker[:24].any()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_grey_pair_gives_a_file_in_colour(suffix, tmp_path):
    paths = [tmp_path / name for name in ("ir.png", "vis.png", f"fused.{suffix}")]
    for path, image in zip(paths, (RAMP, 0 * RAMP + 90), strict=False):
        path.write_bytes(encoded(image))
    nightfuse("scene", *paths[:2], "-o", paths[2], "--method", METHOD, "--set", "colours=inferno")
    assert_allclose(Image.open(paths[2]), INFERNO, atol=1)


def test_a_clip_has_the_colours_of_a_still(tmp_path):
    clips = [
        write(tmp_path / f"{n}.mp4", [each] * 3) for n, each in enumerate((RAMP, 0 * RAMP + 90))
    ]
    flags = "--method", METHOD, "--set", "colours=inferno"
    nightfuse("scene", *clips, "-o", tmp_path / "fused.mp4", *flags)
    with av.open(str(tmp_path / "fused.mp4")) as clip:
        frame = next(clip.decode(video=0)).to_ndarray(format="rgb24")
    assert np.abs(frame - INFERNO).mean() < 4
