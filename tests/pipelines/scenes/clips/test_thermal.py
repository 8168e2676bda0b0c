import cv2
import numpy as np
import pytest
from matplotlib import colormaps

from support.commands import nightfuse
from support.images import texture
from support.recorder import COLS, ground, read, seen, write

LOSSLESS = {"codec": "ffv1", "pix_fmt": "gray"}
METHODS = pytest.mark.parametrize("method", ["average", "learned-pyramid"])


def fuse(folder, infrared, visible, *flags, how=LOSSLESS):
    files = write(folder / "ir.mkv", infrared, **how), write(folder / "v.mkv", visible, **LOSSLESS)
    target = folder / "out.mp4"
    result = nightfuse("scene", *files, "-o", target, "--video-qp=0", "--metrics=none", *flags)
    assert result.returncode == 0, result.stderr
    return read(target)[1], result.stderr


def walk(role):
    return [seen(role, number / 25) for number in range(6)]


@pytest.mark.parametrize(("sent", "named"), [("gray_r", "black-hot"), ("inferno", "auto")])
def test_a_palette_gives_what_white_hot_does(tmp_path, sent, named):
    heat, flags = walk("infrared"), ["--method=average"]
    white_hot, _ = fuse(tmp_path, heat, walk("visible"), *flags)
    coloured = [colormaps[sent](frame, bytes=True)[..., :3].copy() for frame in heat]
    flags.append(f"--palette=infrared={named}")
    fused, _ = fuse(tmp_path, coloured, walk("visible"), *flags, how={})
    assert np.abs(fused - white_hot).mean() < 2


@METHODS
def test_masks_leave_one_legible_clock(tmp_path, method):
    infrared, visible = walk("infrared"), walk("visible")
    for frames, text in ((infrared, "21:59:58"), (visible, "22:00:00")):
        for frame in frames:
            cv2.putText(frame, text, (2, 9), cv2.FONT_HERSHEY_PLAIN, 0.7, 255)
    small = [cv2.resize(frame, None, fx=0.5, fy=0.5) for frame in infrared]
    for mask in ("infrared=0,0,32,6", "visible=0,0,64,12"):
        fused, _ = fuse(tmp_path, small, visible, f"--method={method}", f"--mask={mask}")
        assert np.abs(fused - visible)[:, :11, :62].max() <= 1
        assert np.abs(fused - visible)[:, 50:58].max() > 30


@METHODS
@pytest.mark.parametrize("lorry_frames", [range(4, 8), range(9, 12)])
def test_a_hot_lorry_and_the_cameras_gain_leave_the_ground_as_it_is(tmp_path, method, lorry_frames):
    counts = np.repeat(ground()[None].astype(float), 12, axis=0)
    counts[lorry_frames, :, : COLS // 3] = 180
    stretched = [cv2.normalize(f, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for f in counts]
    fused, _ = fuse(tmp_path, stretched, [ground()] * 12, f"--method={method}")
    assert np.ptp(fused[:, :, 2 * COLS // 3 :].mean(axis=(1, 2))) < 3
    assert fused[lorry_frames[0], :, :30].mean() > fused[0, :, :30].mean() + 20


def test_a_large_frame_keeps_its_finest_detail_and_gains_the_heat(tmp_path):
    """It is fused at half its size, where a chequer of single pixels is plain grey."""
    chequer = (30 + 20 * (np.indices((960, 1280)).sum(axis=0) % 2)).astype(np.uint8)
    heat = np.full((240, 320), 40, np.uint8)
    heat[100:130, 100:110] = 230
    flags = "--method=learned-pyramid", "--mask=visible=0,0,64,12"
    [fused], _ = fuse(tmp_path, [heat], [chequer], *flags)
    assert np.abs(np.diff(fused[600:900])).mean() == pytest.approx(20, abs=0.5)
    assert np.flatnonzero(fused[450] > 130).mean() == pytest.approx(419.5, abs=1)
    assert np.abs(fused - chequer.astype(int))[:12, :64].max() <= 1


@METHODS
@pytest.mark.parametrize("seen_columns", [slice(0, 320), slice(47, 272)])
def test_a_thermal_picture_of_another_shape_is_lined_up(tmp_path, method, seen_columns):
    """Squeezed from the whole view, or of its middle."""
    view = cv2.GaussianBlur(texture(180, 320, seed=2), (0, 0), 1.5) // 2
    heat = 255 - 2 * view
    heat[80:100, 80:90] = 255
    heat[heat < 255] //= 2
    thermal = cv2.resize(heat[:, seen_columns], (160, 128), interpolation=cv2.INTER_AREA)
    fused, remarks = fuse(tmp_path, [thermal] * 2, [view // 2] * 2, f"--method={method}")
    rise = (fused[0] - view // 2)[84:96].mean(axis=0)
    assert np.flatnonzero(rise > (rise.max() + np.median(rise)) / 2).mean() == pytest.approx(
        84.5, abs=1.5
    )
    assert not remarks
