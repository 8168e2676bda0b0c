"""The shortcut, by which a clearly larger patch wins without a contest of codes."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusion
from fusion.methods.sparse import sr
from support.images import defocused, photograph, psnr, texture


def stack(frames):
    return defocused(cv2.cvtColor(photograph(0), cv2.COLOR_RGB2GRAY)[120:200, 200:320], frames)


def with_and_without(sources, method="sr", task="medical", **settings):
    return [
        fusion.fuse(sources, task, method, shortcut=shortcut, **settings)
        for shortcut in (True, False)
    ]


@pytest.mark.parametrize("frames", [2, 3])
@pytest.mark.parametrize("method", ["sr", "asr", "gsr", "nnsr", "coupled-sr"])
def test_the_picture_stays(method, frames):
    assert psnr(*with_and_without(stack(frames), method, "multi-focus")) > 50


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": "map"},
        {"rule": "weighted"},
        {"activity": "l0"},
        {"method": "rsr"},
        {"pursuit": "simultaneous"},
        {"method": "jsr", "rule": "max"},
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_it_is_not_taken_where_size_does_not_tell_all(settings):
    assert_array_equal(*with_and_without([texture(seed=0), texture(seed=1) // 2], **settings))


@pytest.mark.parametrize(("rebuild", "share"), [("pixels", 0), ("codes", 0.5)])
def test_a_clear_winner_is_coded_only_to_be_rebuilt(rebuild, share, monkeypatch):
    counts, solve = [], sr.omp

    def counting(signals, *arguments, **options):
        counts.append(signals.any(axis=1).sum())
        return solve(signals, *arguments, **options)

    monkeypatch.setattr(sr, "omp", counting)
    strong = np.float32(texture(32, 32) / 255)
    assert_allclose(*with_and_without([strong / 2, strong], rebuild=rebuild), atol=1e-6)
    few, every = counts
    assert few == pytest.approx(share * every, abs=1)


def test_patches_too_faint_to_code_still_go_to_the_first_source():
    noise = np.random.default_rng(0).normal(size=(24, 24)).astype(np.float32)
    faint = [0.5 + 0.0005 * noise, 0.5 + 0.001 * noise]
    ranges = dict.fromkeys(["anatomical", "functional"], (0, 1))
    fused = fusion.fuse(faint, "medical", "sr", ranges=ranges, mean="winner")
    assert_allclose(fused, faint[0], atol=1e-6)
