import cv2
import numpy as np
import pytest

from fusion.events import watch
from support.images import texture

ROWS, COLS = 72, 96
LAND = cv2.normalize(
    cv2.GaussianBlur(texture(ROWS, 4 * COLS, seed=3), (0, 0), 1.2), None, 30, 120, cv2.NORM_MINMAX
).astype(np.float32)


def film(*changes, seconds=24, interval=0.2):
    """Each change alters a frame in place, given the time and a generator."""
    random = np.random.default_rng(0)
    for time in np.arange(0, seconds - 1e-6, interval):
        frame = LAND[:, :COLS].copy()
        for change in changes:
            change(frame, time, random)
        yield time, (frame + random.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)


def visitor(times=(8, 14), places=(10, 80)):
    """12 pixels tall."""

    def draw(frame, time, _):
        if times[0] <= time <= times[-1]:
            left = round(np.interp(time, times, places))
            frame[40:52, left : left + 4] = 150

    return draw


def gain(frame, time, _):
    frame[:] = 255 * (frame / 255) ** np.interp(time, (4, 5, 17, 17.1), (1, 0.6, 0.6, 1.3))


def shutter(frame, time, _):
    frame[:] = 128 if 5 < time < 5.7 else frame + (time > 5) * (25 + 4 * np.sin(np.arange(COLS)))


def headlights(frame, time, _):
    frame += 45 * np.exp(-(((np.arange(COLS) + 100 - 20 * time) / 30) ** 2))


def rain(frame, _, random):
    for x, y in random.integers(0, (COLS, ROWS), (10, 2)).tolist():
        cv2.line(frame, (x, y), (x + 2, y + 8), 200)


def clock(frame, time, _):
    words, ink = f"23:{57 + time:05.2f}:{time:02.0f}", np.zeros(frame.shape, np.uint8)
    cv2.putText(ink, words, (2, 9), cv2.FONT_HERSHEY_PLAIN, 0.6, 255)
    np.maximum(frame, ink, out=frame)


def lamp(frame, time, _):
    frame[20:30, 60:70] += 100 * np.clip((time - 3) / 4, 0, 1)


def wind(frame, _, random):
    frame[:] = cv2.getRectSubPix(frame, (COLS, ROWS), random.normal((47.5, 35.5), 0.4).tolist())


def spans(found):
    return [(track.times[0], track.times[-1]) for track in found.tracks]


@pytest.mark.parametrize("nuisance", [gain, shutter, headlights, rain, clock, lamp, wind])
def test_a_nuisance_is_no_track_and_hides_no_visitor(nuisance):
    found = watch(film(visitor(), nuisance))
    assert not found.turning.size
    assert (min(spans(found))[0], max(spans(found))[1]) == pytest.approx((8, 14), abs=0.5)
    for track in found.tracks:
        assert np.median(track.boxes[:, 1]) == pytest.approx(40, abs=2)


def test_counts_of_16_bits_give_the_same_track():
    counts = (
        (t, 3 * frame.astype(np.uint16) + 8000 - 250 * (t > 10)) for t, frame in film(visitor())
    )
    assert spans(watch(counts)) == [pytest.approx((8, 14), abs=0.3)]


def test_a_large_sensor_gives_boxes_in_its_own_pixels():
    large = ((t, cv2.resize(f, None, fx=5, fy=5)) for t, f in film(visitor((1, 5)), seconds=6))
    [track] = watch(large).tracks
    assert track.boxes[0] == pytest.approx((50, 200, 20, 60), abs=8)


def test_a_track_tells_whether_its_visitor_came_to_rest():
    [passing] = watch(film(visitor())).tracks
    [resting] = watch(film(visitor((8, 12, 99), (10, 50, 50)))).tracks
    assert (passing.stays, resting.stays) == (False, True)


def test_nothing_is_found_in_what_is_ignored():
    ignored = np.zeros((ROWS, COLS), bool)
    ignored[35:60] = True
    assert not watch(film(visitor()), ignored=ignored).tracks


@pytest.mark.parametrize(("interval", "pixels_a_second"), [(0.2, 1), (0.2, 11), (1, 9)])
def test_a_camera_that_pans_has_no_tracks_and_says_so(interval, pixels_a_second):
    def pan(frame, time, _):
        frame[:] = cv2.getRectSubPix(LAND, (COLS, ROWS), (48 + pixels_a_second * time, 35.5))

    found = watch(film(pan, clock, seconds=20, interval=interval), interval)
    assert not found.tracks
    assert len(found.turning) > 3 * len(found.seen)


def test_a_crowd_on_plain_ground_is_not_taken_for_a_camera_that_moves():
    def crowd(frame, time, _):
        frame[:] = 60 + frame / 6
        for number in range(5):
            left, top = round(19 * number + 2 * time), 5 + 6 * number
            frame[top : top + 30, left : left + 6] = 220

    found = watch(film(crowd, seconds=7))
    assert (found.turning.size, len(found.tracks)) == (0, 5)


def test_stills_minutes_apart_show_a_visitor_who_is_in_one_and_no_lasting_change():
    def in_minutes(change):
        return lambda frame, time, random: change(frame, time / 60, random)

    changes = map(in_minutes, (visitor((9, 9), (30, 30)), lamp, gain, clock))
    assert spans(watch(film(*changes, seconds=1200, interval=60), 60)) == [(540, 540)]


def test_rain_in_stills_is_no_track():
    assert not watch(film(rain, seconds=1200, interval=60), 60).tracks


def test_blank_frames_are_not_counted_as_seen():
    frames = ((t, frame * (t < 5) + np.uint8(9)) for t, frame in film(seconds=10))
    assert watch(frames).seen.max() < 5
