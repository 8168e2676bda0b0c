"""AAF models and checkpoints of format 1 keep working. The stored files are never made again."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fusion
from fusion.errors import SettingsError
from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.aaf.weights import load_weights
from fusion.methods.learned.files import decode_checked
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import Training
from support.images import texture

# Both are from step 100 of the training below.
MODEL = Path(__file__).parent / "stored/aaf-model-1.safetensors"
CHECKPOINT = MODEL.with_name("aaf-checkpoint-1.safetensors")


@pytest.fixture
def training():
    recipe = AafTrainable.settings_of(
        "quick", {"width": 4, "stages": 1, "crop": 16, "batch": 2, "steps": 120}
    )
    return Training(
        AafTrainable, recipe, [lambda: np.array([texture(), texture(seed=1)], np.float32) / 255]
    )


def from_the_future(path):
    return path.read_bytes().replace(b'"format":"1"', b'"format":"2"')


def test_a_stored_model_gives_the_pixels_that_it_always_gave():
    rows, cols = np.mgrid[:4, :8]
    sources = [(rows * 80).astype("u1"), (cols * (rows * 37 + 30) % 256).astype("u1")]
    pinned = [
        [11, 16, 27, 27, 27, 38, 79, 127],
        [27, 44, 74, 73, 36, 33, 80, 156],
        [100, 133, 183, 171, 122, 110, 152, 223],
        [173, 192, 217, 217, 206, 194, 217, 244],
    ]
    fused = fusion.fuse(sources, method="aaf", weights=str(MODEL))
    assert_allclose(fused.astype(int), pinned, atol=1)


def test_a_stored_checkpoint_opens_whole(training):
    training.restore(CHECKPOINT.read_bytes(), "stored")
    assert_equal(arrays_of(training.trainable.network), load_weights(str(MODEL)).arrays)
    stored, rewritten = (
        decode_checked("checkpoint", data, "stored")
        for data in (CHECKPOINT.read_bytes(), training.checkpoint())
    )
    assert_equal(rewritten, stored)


def test_a_stored_checkpoint_resumes_where_it_stopped(training):
    training.restore(CHECKPOINT.read_bytes(), "stored")
    losses = []
    training.run(lambda terms: losses.append(terms["loss"]))
    assert len(losses) == 20
    assert np.mean(losses) < 6  # An untrained network starts near 9.


def test_newer_formats_ask_for_an_upgrade(training):
    message = r"^new\.safetensors: has format 2, and this release reads format 1: upgrade"
    with pytest.raises(SettingsError, match=message):
        load_weights("new.safetensors", lambda _: from_the_future(MODEL))
    with pytest.raises(SettingsError, match=message):
        training.restore(from_the_future(CHECKPOINT), "new.safetensors")
