import cv2
import numpy as np
import pytest

import fusion
from fusion.quality.health import Doubt
from fusion.quality.health.expectations import EXPECTATIONS
from fusion.tasks import TASKS
from support.images import defocused, texture
from support.servers import CHECKOUT
from support.views import counts, moved, noisy, pan_and_bands, thermal, visible

STORED_RANGE = {"infrared": (7000, 8020)}


def checked(sources, task="infrared-visible", **options):
    method = "gram-schmidt" if task == "pansharpen" else "average"
    return fusion.check(sources, fusion.fuse(sources, task, method, **options), task, **options)


def doubts(sources, task="infrared-visible", **options):
    return checked(sources, task, **options)["doubts"]


def sound_sources(task):
    match task:
        case "pansharpen":
            return list(pan_and_bands())
        case "multi-focus":
            return defocused(visible())
        case "multi-exposure":
            return [noisy(visible() * gain) for gain in (0.3, 1.0, 2.5)]
    return [thermal(), visible()]


@pytest.mark.parametrize("task", TASKS)
def test_a_sound_scene_has_no_doubts(task):
    health = checked(sound_sources(task), task)
    assert (health["doubts"], health["valid_fraction"]) == ([], 1)
    assert health["offset_px"] < 1


@pytest.mark.parametrize("task", TASKS)
def test_a_shift_is_doubted_and_measured(task):
    first, *others = sound_sources(task)
    pixels = 3 if task == "pansharpen" else 8
    health = checked([moved(first, 0.6 * pixels, -0.8 * pixels), *others], task)
    assert health["doubts"] == ["misaligned"]
    assert health["offset_px"] == pytest.approx(pixels, abs=0.7)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("level", [0, 120])
def test_a_constant_source_is_blank(task, level):
    first, *others = sound_sources(task)
    assert doubts([np.full_like(first, level), *others], task) == ["blank-source"]


def test_a_source_without_any_data_is_blank():
    assert doubts([thermal() * np.float32(np.nan), visible()]) == ["blank-source"]


def test_a_shift_beyond_the_near_search_is_measured():
    health = checked([moved(thermal(), 45), visible()])
    assert health["doubts"] == ["misaligned"]
    assert health["offset_px"] == pytest.approx(45, abs=3)


@pytest.mark.parametrize(("degrees", "expected"), [(1.8, []), (3.5, ["misaligned"])])
def test_a_turn_is_measured_and_doubted_if_large(degrees, expected):
    health = checked([moved(thermal(), degrees=degrees), visible()])
    assert health["doubts"] == expected
    radius = np.hypot(*thermal().shape) / 12**0.5
    assert health["offset_px"] == pytest.approx(np.radians(degrees) * radius, rel=0.12)


def test_parallax_gets_a_pixel_more_than_a_knock():
    knocked = moved(thermal(), 6.6)
    near_things_apart = np.vstack([thermal()[:150], knocked[150:]])
    assert doubts([knocked, visible()]) == ["misaligned"]
    assert doubts([near_things_apart, visible()]) == []


def test_only_what_remains_after_registration_counts():
    health = checked([moved(thermal(), 12, -5), visible()], register=(12, -5))
    assert health["doubts"] == []
    assert health["offset_px"] < 1


def test_views_of_two_places_are_unrelated():
    health = checked([thermal()[::-1, ::-1], visible()])
    assert (health["doubts"], health["offset_px"]) == (["unrelated"], None)


@pytest.mark.parametrize("deviation", [2, 40])
def test_a_sensor_that_gives_only_noise_is_blank(deviation):
    assert doubts([noisy(np.full(thermal().shape, 128), deviation), visible()]) == ["blank-source"]


def test_a_recorders_card_is_blank():
    card = cv2.putText(np.full_like(thermal(), 60), "NO SIGNAL", (140, 160), 0, 0.8, 255, 2)
    assert doubts([card, visible()]) == ["blank-source"]


@pytest.mark.parametrize("drift", [500, -500, 5000, -5000])
def test_counts_that_have_left_their_range_are_clipped(drift):
    drifted = (counts(thermal()).astype(int) + drift).astype(np.uint16)
    assert "clipped" in doubts([drifted, visible()], ranges=STORED_RANGE)


def test_a_hot_lorry_and_a_cold_sky_leave_the_range_good():
    frame = counts(thermal())
    frame[:100], frame[200:, :200] = counts(noisy(np.full((100, 416), 9)), -700), 12_000
    assert doubts([frame, visible()], ranges=STORED_RANGE) == []


def test_the_horizon_of_a_cold_dull_night_is_no_lost_edge():
    frame = counts(thermal() // 24)
    frame[:200] = counts(noisy(np.full((200, 416), 9)), -700)
    assert doubts([frame, visible()], ranges=STORED_RANGE) == []


def test_two_places_are_told_apart_at_night():
    lamps = cv2.circle(visible() // 4, (80, 60), 40, (255, 255, 255), -1)
    assert doubts([thermal()[::-1, ::-1] // 6, lamps]) == ["unrelated"]


@pytest.mark.parametrize(("transmission", "veil"), [(0, 4), (0.02, 4), (0.05, 190), (0.2, 190)])
def test_darkness_and_fog_are_normal(transmission, veil):
    assert doubts([thermal(), noisy(transmission * visible() + (1 - transmission) * veil)]) == []


@pytest.mark.parametrize("task", TASKS)
def test_a_result_that_is_one_source_has_gained_no_detail(task):
    sources = sound_sources(task)
    copy = cv2.resize(sources[1], sources[0].shape[1::-1], interpolation=cv2.INTER_CUBIC)
    assert fusion.check(sources, copy, task)["doubts"] == ["no-detail"]


def test_a_trace_of_the_infrared_is_a_gain_and_a_new_tone_is_none():
    heat, seen = thermal(), visible()[..., 1]
    heat[:100, 216:] = texture(100, 200)  # In the sky, where the visible shows nothing.
    for result, expected in [(0.93 * seen + 0.07 * heat, []), (1.3 * seen**0.9, ["no-detail"])]:
        assert fusion.check([heat, seen], result.astype(np.uint8))["doubts"] == expected


def test_a_pan_that_is_no_sharper_than_its_bands_adds_no_detail():
    pan, bands = pan_and_bands()
    assert doubts([cv2.GaussianBlur(pan, (0, 0), 3), bands], "pansharpen") == ["no-detail"]


def test_open_water_has_no_detail_to_gain():
    pan, bands = noisy(np.full((320, 416), 40)), noisy(np.full((80, 104, 3), 40), seed=1)
    assert doubts([pan, bands], "pansharpen") == []


def test_a_stack_whose_focus_never_moved_adds_no_detail():
    frame = defocused(visible())[0]
    assert doubts([noisy(frame, seed=seed) for seed in (1, 2)], "multi-focus") == ["no-detail"]


def test_a_frame_that_comes_twice_in_a_stack_is_frozen():
    near, far = defocused(visible())
    assert doubts([near, far, far], "multi-focus") == ["frozen"]


def test_an_empty_band_is_incomplete():
    pan, bands = pan_and_bands()
    bands[..., 2] = 0
    assert "incomplete" in doubts([pan, bands], "pansharpen")


def test_a_pan_that_covers_half_of_its_bands_is_incomplete():
    pan, bands = pan_and_bands()
    pan = np.ma.array(pan)
    pan[160:] = np.ma.masked
    health = checked([pan, bands], "pansharpen")
    assert (health["doubts"], health["valid_fraction"]) == (["incomplete"], 0.5)


def test_a_large_scene_is_checked_through_windows():
    pan, bands = pan_and_bands(np.pad(visible(), [(0, 1792), (0, 1696), (0, 0)], "reflect"))
    sharpened = np.dstack([pan] * 3)
    assert fusion.check([pan, bands], sharpened, "pansharpen")["doubts"] == []
    health = fusion.check([np.roll(pan, 3, axis=1), bands], sharpened, "pansharpen")
    assert health["doubts"] == ["misaligned"]


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (17, 33), (3, 900), (70, 50)])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_size_or_gap_stops_the_checks(task, shape):
    random = np.random.default_rng(0)
    first, second = random.random(shape), random.random((*shape, 3))
    assert fusion.check([first, second], second, task)["valid_fraction"] == 1
    first[1:] = np.nan
    assert fusion.check([first, second], second * np.nan, task)["valid_fraction"] == 0


def test_a_result_of_another_size_is_refused():
    with pytest.raises(fusion.InputError, match="has the shape"):
        fusion.check([thermal(), visible()], visible()[:100])


def test_every_task_says_what_is_normal_for_it():
    assert EXPECTATIONS.keys() == TASKS.keys()


def test_the_manual_explains_every_doubt():
    manual = (CHECKOUT / "docs/reference/doubts.md").read_text()
    assert [doubt for doubt in Doubt if f"### `{doubt}`" not in manual] == []
