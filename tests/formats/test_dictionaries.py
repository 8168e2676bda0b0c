"""Dictionaries of format 1 keep working. The stored files are never made again."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fusion
from fusion.methods.sparse.dictionary import load_dictionary

# One row of the result below, by the kind of dictionary and its method.
PINNED = {
    ("plain", "sr"): [59, 89, 112, 113, 104, 109, 135, 165],
    ("grouped", "gsr"): [9, 109, 150, 118, 67, 61, 114, 184],
    ("oriented", "asr"): [96, 91, 93, 104, 115, 121, 123, 126],
    ("joint", "gjsr"): [73, 76, 77, 77, 85, 110, 144, 169],
    ("coupled", "coupled-sr"): [0, 19, 64, 99, 148, 159, 151, 124],
    ("non-negative", "nnsr"): [100, 92, 86, 81, 85, 96, 112, 128],
}


def stored(kind):
    return Path(__file__).parent / f"stored/dictionary-{kind}-1.safetensors"


@pytest.mark.parametrize(("kind", "method"), PINNED)
def test_a_stored_dictionary_gives_the_pixels_that_it_always_gave(kind, method):
    rows, cols = np.mgrid[:8, :8]
    sources = [(rows * 30 + cols**2).astype("u1"), (cols * (rows * 37 + 30) % 256).astype("u1")]
    fused = fusion.fuse(sources, method=method, dictionary=str(stored(kind)), rebuild="codes")
    assert load_dictionary(str(stored(kind))).kind == kind
    assert_allclose(fused[3, :8].astype(int), PINNED[kind, method], atol=1)


def test_a_newer_format_asks_for_an_upgrade():
    newer = stored("plain").read_bytes().replace(b'"format":"1"', b'"format":"2"')
    message = r"^new\.safetensors: has format 2, and this release reads format 1: upgrade"
    with pytest.raises(fusion.SettingsError, match=message):
        load_dictionary("new.safetensors", lambda _: newer)
