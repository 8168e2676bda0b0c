from datetime import datetime

import pytest

from pipelines.archive.cameras import CameraPatterns
from pipelines.archive.pairing import pair_by_layout, pair_by_patterns
from pipelines.archive.timelines.segments import Timing
from pipelines.config.video import Clocks

ROLES = ("infrared", "visible")
TEN = datetime(2026, 12, 25, 22)


def only_scene(pairing):
    """Its camera, its seconds after ten, and when its thermal segments start."""
    [(name, origin)] = pairing.origins.items()
    camera, time = CameraPatterns(()).identify(name, origin)
    assert not pairing.unpaired
    return camera, (time - TEN).total_seconds(), origin.timeline.starts


@pytest.mark.parametrize(
    ("layout", "thermal", "visible", "camera", "start"),
    [
        (
            "gate_{}_{}.mp4",
            "20261225220000_20261225220100",
            "20261225220001_20261225220101",
            "gate",
            1,
        ),
        ("2026-12-25/22/gate_{}/{}.mp4", "00.01", "00.02", "gate", 2),
        ("{}/2026-12-25/{}.mkv", "22-00-00", "22-00-01", "camera", 1),
        ("site/gate/{}/{}.ts", "1798236000", "1798236001", "site/gate", 1),
        (
            "gate/{}/2026-12-25/22/{}.dav",
            "22.00.00-22.15.00[R][0@0][0]",
            "22.00.01-22.15.01[M][0@0][0]",
            "gate",
            1,
        ),
    ],
)
def test_recorders_layouts_pair_without_options(layout, thermal, visible, camera, start):
    keys = layout.format("thermal", thermal), layout.format("visible", visible)
    assert only_scene(pair_by_layout(keys, ROLES)) == (camera, start, (-1,))


@pytest.mark.parametrize(
    ("pattern", "name", "camera"),
    [
        ("ch0#_{scene}.mp4", "ch0{}_2026122522000{}.mp4", "camera"),
        ("ch0#_{time}.mp4", "ch0{}_2026122522000{}.mp4", "camera"),
        ("{camera}/#/{time:%d%m%y-%H%M%S}.mp4", "gate/{}/251226-22000{}.mp4", "gate"),
    ],
)
def test_patterns_name_a_camera_and_a_time(pattern, name, camera):
    patterns = [f"{role}={pattern.replace('#', str(n))}" for n, role in enumerate(ROLES, 1)]
    pairing = pair_by_patterns([name.format(1, 0), name.format(2, 2)], ROLES, patterns)
    assert only_scene(pairing) == (camera, 2, (-2,))


def test_each_visible_segment_draws_on_those_that_cover_it_across_midnight():
    thermal = [f"ir/2026122{t}.mp4" for t in ("5_235830", "5_235915", "6_000000", "6_000045")]
    visible = [f"vis/2026122{t}.mp4" for t in ("5_235830", "5_235930", "6_000030")]
    scenes = pair_by_layout([*thermal, *visible], ROLES).scenes
    assert [keys[:-1] for keys in scenes.values()] == [tuple(thermal[n : n + 2]) for n in range(3)]


def test_clocks_that_are_ignored_leave_clips_to_pair_as_stills_do():
    keys = [f"{role}/20261225_22{m}0{n}.mp4" for n, role in enumerate(ROLES) for m in ("00", "01")]
    pairing = pair_by_layout(keys, ROLES, timing=Timing(lambda *_: Clocks(are_read=False)))
    assert ([*map(len, pairing.scenes.values())], pairing.origins) == ([2, 2], {})
