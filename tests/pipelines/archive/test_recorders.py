from datetime import datetime, timedelta
from itertools import product

import pytest

from pipelines.archive.cameras import CameraPatterns
from pipelines.archive.pairing import pair_by_layout, pair_by_patterns
from pipelines.archive.timelines.containers import ClipTimes
from pipelines.archive.timelines.segments import Timing
from pipelines.config.video import Clocks
from pipelines.times import as_datetime, as_seconds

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
        (
            "Gate {0}/20261225PM/Gate {0}-20261225-{1}.mp4",
            "220000-1798264800",
            "220001-1798264801",
            "Gate/Gate",
            1,
        ),
        (
            "Gate {0}/20261225PM/Gate {0}-20261225-{1}-1.mp4",
            "220000-1798232400250",
            "220001-1798232401250",
            "Gate/Gate",
            1,
        ),
        ("gate_{}/20261225_{}.mkv", "220000_857A", "220001_1234", "gate", 1),
        (
            "gate_{}/20261225/21/20261225_{}.mkv",
            "215500_857A_ACCC8E00000A/20261225_22/20261225_220000_5E30",
            "215501_0F1E_ACCC8E00000B/20261225_22/20261225_220001_c0de",
            "gate",
            1,
        ),
    ],
)
def test_recorders_layouts_pair_without_options(layout, thermal, visible, camera, start):
    keys = layout.format("thermal", thermal), layout.format("visible", visible)
    assert only_scene(pair_by_layout(keys, ROLES)) == (camera, start, (-1,))


def test_a_camera_whose_name_says_no_role_is_the_visible_beside_its_thermal():
    keys = ["2026-12-25/22/gate_thermal/00.01.mp4", "2026-12-25/22/gate/00.02.mp4"]
    assert only_scene(pair_by_layout(keys, ROLES)) == ("gate", 2, (-1,))


def test_a_morning_goes_on_from_the_evening_before():
    thermal = "Gate Thermal/20261225PM/Gate Thermal-20261225-235951-1798243191.mp4"
    visible = "Gate/20261226AM/Gate-20261226-000001-1798243201.mp4"
    assert (thermal, visible) in pair_by_layout([thermal, visible], ROLES).scenes.values()


@pytest.mark.parametrize(
    "layout", ["{role}/{time}_000{camera}.mp4", "{role}/{time}_A1B2_ACCC8E00000{camera}.mkv"]
)
def test_a_suffix_that_tells_cameras_apart_is_not_taken_for_a_files_own(layout):
    keys = [
        layout.format(role=role, time=f"20261225_220{minute}0{camera}", camera=camera)
        for role, minute, camera in product(ROLES, "01", "12")
    ]
    scenes = pair_by_layout(keys, ROLES).scenes.values()
    assert [len({key[-5] for key in own}) for own in scenes] == [1] * 4


def test_events_that_each_sensor_numbers_on_its_own_pair_by_their_containers():
    ten, keys = as_seconds(TEN), ["gate_thermal/2026-12-25/501/501-video.mp4"]
    keys += ["gate_visible/2026-12-25/502/502-video.h264.mp4"]
    times = {key: ClipTimes(60, ten + number, None) for number, key in enumerate(keys)}
    pairing = pair_by_layout(keys, ROLES, timing=Timing(look=lambda _: times))
    assert only_scene(pairing) == ("gate", 1, (-1,))


@pytest.mark.parametrize("clock", ["created", "written"])
@pytest.mark.parametrize("seconds", [420, 3599])
def test_the_hour_that_repeats_in_autumn_is_put_in_order(clock, seconds):
    setback, times = as_seconds(datetime(2026, 10, 25, 3)), {}
    for role, first in zip(ROLES, (-7300, -7290), strict=True):
        for began in range(int(setback) + first, int(setback) + 9000, seconds):
            name = as_datetime(began - 3600 * (began >= setback)).strftime("%Y%m%d_%H%M%S")
            times[f"{role}/{name}.mp4"] = ClipTimes(seconds, None, None)._replace(**{clock: began})
    timing = Timing(look=lambda keys: {key: times[key] for key in keys})
    pairing = pair_by_layout(times, ROLES, timing=timing)
    began = {key: getattr(own, clock) for key, own in times.items()}
    for name, (*thermal, visible) in pairing.scenes.items():
        origin = pairing.origins[name]
        assert origin.timeline.starts == tuple(began[key] - began[visible] for key in thermal)
        assert -10 in origin.timeline.starts or not thermal
        assert f"{as_datetime(origin.time):%H%M%S}" in visible


@pytest.mark.parametrize(
    ("thermal", "visible", "alone"),
    [
        ({0: 10}, {0: 0.9}, [0]),
        ({0: 60}, {20: 40}, [0]),
        ({0: 60, 60: 60}, {1: 60, 61: 58}, []),
        ({0: 60, 60: 60, 120: 60}, {0: 60, 60: 20, 100: 80}, [60]),
        (
            dict.fromkeys(range(0, 420, 60), 60),
            dict.fromkeys(range(0, 420, 60), 60) | {180: 5},
            [180],
        ),
        (
            dict.fromkeys(range(0, 240, 60), 60),
            dict.fromkeys(range(0, 240, 60), 50),
            [0, 60, 120, 180],
        ),
    ],
)
def test_a_thermal_segment_that_the_visible_covers_in_part_is_a_scene_too(thermal, visible, alone):
    def key(role, start):
        return f"{role}/{TEN + timedelta(seconds=start):%Y%m%d_%H%M%S}.mp4"

    both = zip(ROLES, (thermal, visible), strict=True)
    seconds = {key(role, start): length for role, own in both for start, length in own.items()}
    timing = Timing(
        look=lambda keys: {key: ClipTimes(seconds[key], None, None) for key in keys},
        size_of=seconds.get,
    )
    scenes = pair_by_layout(seconds, ROLES, timing=timing).scenes.values()
    assert [own for own in scenes if len(own) == 1] == [(key("infrared", n),) for n in alone]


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
