import cv2
import numpy as np
import pytest

from fusion.quality.health import ClipWatch, check_clip
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE
from support.views import moved, noisy, thermal, visible

RATE = 16
GROUND = thermal()[:200, :240], visible()[:200, :240, 1]
NOISE = np.random.default_rng(0).normal(0, 2, (7, 200, 240)).astype(np.float32)


def frames(source, count=80):
    """Somebody walks through."""
    live = (np.clip(GROUND[source] + NOISE[n % 7], 0, 255).astype(np.uint8) for n in range(count))
    return [cv2.circle(frame, (20 + 2 * n, 130), 12, 255, -1) for n, frame in enumerate(live)]


def notes_of(infrared, seen, first=0):
    watch = ClipWatch()
    for number, pair in enumerate(zip(infrared, seen, strict=True)):
        fused = cv2.addWeighted(pair[0], 0.5, pair[1], 0.5, 0)
        watch.see(number, (first + number) / RATE, prepare_scene(INFRARED_VISIBLE, pair), fused)
    return watch.notes()


def doubts(infrared, seen):
    return check_clip(notes_of(infrared, seen)).doubts


def test_a_live_clip_has_no_doubts():
    assert doubts(frames(0), frames(1)) == set()


@pytest.mark.parametrize("source", [0, 1])
def test_a_source_that_stands_still_while_the_other_moves_is_frozen(source):
    clips = [frames(0), frames(1)]
    clips[source][40:] = [clips[source][40]] * 40
    assert doubts(*clips) == {"frozen"}


def test_a_shutters_pause_is_normal():
    infrared = frames(0)
    infrared[30:45] = [infrared[30]] * 15
    assert doubts(infrared, frames(1)) == set()


def test_a_quiet_scene_and_a_dark_one_are_normal_without_their_noise():
    assert doubts([GROUND[0]] * 80, [GROUND[1]] * 80) == set()
    assert doubts(frames(0), [noisy(GROUND[1] * 0.01 + 4)] * 80) == set()


def test_a_source_that_goes_blank_for_a_while_is_doubted():
    infrared = frames(0, 112)
    infrared[80:] = [np.zeros_like(GROUND[0])] * 32
    assert doubts(infrared, frames(1, 112)) == {"blank-source"}


@pytest.mark.parametrize(("count", "expected"), [(16, set()), (48, {"misaligned"})])
def test_only_a_lasting_mismatch_is_misaligned(count, expected):
    infrared = frames(0)
    infrared[:count] = [moved(frame, 10) for frame in infrared[:count]]
    assert doubts(infrared, frames(1)) == expected


def test_pieces_leave_the_notes_of_the_whole():
    infrared, seen = frames(0), frames(1)
    parts = notes_of(infrared[:32], seen[:32]), notes_of(infrared[32:], seen[32:], first=32)
    np.testing.assert_array_equal(np.concatenate(parts), notes_of(infrared, seen))
