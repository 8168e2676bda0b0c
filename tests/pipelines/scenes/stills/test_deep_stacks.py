"""Memory does not grow with the frames. The limits are lowered, so that small stacks are deep."""

import tempfile
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from support.commands import nightfuse
from support.images import defocused, encoded, read_image, texture


@pytest.fixture
def lower_limits(monkeypatch):
    def lower():
        monkeypatch.setattr("fusion.scene.scene._MOST_FLOATS_READ", 2**20)
        monkeypatch.setattr("pipelines.formats.frame_cache._MOST_BYTES_IN_MEMORY", 2**16)

    return lower


def as_files(folder, frames):
    files = [folder / f"f{number}.png" for number in range(len(frames))]
    for file, frame in zip(files, frames, strict=True):
        file.write_bytes(encoded(frame, compress_level=0))
    return files


def as_pages(folder, frames):
    first, *others = map(Image.fromarray, frames)
    first.save(folder / "stack.tif", save_all=True, append_images=others)
    return [folder / "stack.tif"]


def fuse(files, *flags):
    target = files[0].with_name("out.png")
    return nightfuse("scene", *files, "-o", target, "--task", "multi-focus", *flags), target


@pytest.mark.parametrize("store", [as_files, as_pages])
def test_a_deep_stack_gives_the_pixels_and_scores_of_one_in_memory(tmp_path, lower_limits, store):
    frames = [
        np.dstack([frame, np.full((96, 200), 255, np.uint8)])
        for frame in defocused(texture(96, 200, bands=3), 6)
    ]
    frames[4][:20, :, 3] = 0
    files = store(tmp_path, frames)
    plain, target = fuse(files)
    expected = read_image(target)
    lower_limits()
    assert fuse(files)[0].stdout == plain.stdout
    assert_array_equal(read_image(target), expected)


def test_five_times_the_frames_take_about_the_same_memory(tmp_path, lower_limits):
    lower_limits()
    peaks = []
    for count in (2, 6, 30):  # The first run imports and compiles.
        files = as_files(tmp_path, defocused(texture(384, 384, bands=3), count))
        tracemalloc.start()
        assert fuse(files, "--method", "average", "--metrics", "none")[0].returncode == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_scratch_folder_that_takes_no_frames_is_named(tmp_path, lower_limits, monkeypatch):
    files = as_files(tmp_path, defocused(texture(200, 200), 3))
    lower_limits()

    def full():
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    said = fuse(files)[0].stderr
    assert f"{tempfile.gettempdir()}: No space left" in said
    assert "f1.png" not in said
