"""The hard stacks as files: an archive job and `nightfuse scene` both give the right result."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import fuse_archive
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import defocused, encoded, photograph, psnr, read_image, read_rows
from support.nights import in_this_process

DISTANCE = np.hypot(*np.indices((128, 128)) - 64)
OPTIONS = {"task": "multi-focus", "register": "affine", "metrics": "none"}


def sharp():
    return cv2.resize(photograph()[..., 1], (192, 128), interpolation=cv2.INTER_AREA)


def blurred(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma + 0.01)


def dusty(frame):
    for place in [(30, 28), (160, 40), (60, 100)]:
        cv2.circle(frame, place, 2, 5, -1)
    return frame


def stacks():
    disc = np.where(DISTANCE <= 22, 255, 0).astype(np.uint8)
    flash = (1.3 * blurred(sharp(), 3)).clip(0, 255).astype(np.uint8)
    return {
        "dust": [dusty(blurred(sharp(), sigma)) for sigma in (10, 6, 3, 1.5, 0, 0.7, 2, 4, 7, 10)],
        "disc": [blurred(disc, sigma) for sigma in (8, 4, 0, 5, 7)],
        "flash": [*defocused(sharp(), 4), flash],
        "even": defocused(sharp(), 4),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    for name, frames in stacks().items():
        for number, frame in enumerate(frames, 1):
            Store.at(str(folder)).publish(f"in/{name}/f{number}.png", encoded(frame))
    with in_this_process():
        fuse_archive(str(folder / "in"), folder / "out", **OPTIONS)
    return folder


def result_of(folder, name):
    [row] = (row for row in read_rows(str(folder / "out")) if row["scene"] == f"{name}/f")
    return read_image(folder / "out" / row["output"]), row


def fused_alone(folder, name, **options):
    files = [folder / f"in/{name}/f{number + 1}.png" for number in range(len(stacks()[name]))]
    flags = [f"--{key}={value}" for key, value in (OPTIONS | options).items() if value]
    assert nightfuse("scene", *files, "-o", folder / "alone.png", *flags).returncode == 0
    return read_image(folder / "alone.png")


def test_aligned_frames_with_dust_are_not_bent(folder):
    fused, row = result_of(folder, "dust")
    assert_array_equal(fused, fused_alone(folder, "dust", register=None))
    assert row["doubts"] == []


def test_a_disc_has_no_halo(folder):
    fused, row = result_of(folder, "disc")
    assert fused[DISTANCE >= 27].max() <= 5
    assert row["doubts"] == []
    assert_array_equal(fused, fused_alone(folder, "disc"))


def test_a_flash_that_varies_does_no_harm_and_is_named(folder):
    fused, row = result_of(folder, "flash")
    assert psnr(fused, sharp()) > min(psnr(result_of(folder, "even")[0], sharp()) - 0.5, 48)
    assert row["warnings"][0].endswith(": frame 5")
    assert_array_equal(fused, fused_alone(folder, "flash"))
