"""Whether anyone came, whether we saw, and the clip that shows it."""

from datetime import datetime, timedelta
from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from pipelines import fuse_archive
from pipelines.output.events.table import EVENTS_KEY, publish_events
from pipelines.report.page import timeline
from pipelines.storage import Store
from support.images import encoded, texture
from support.recorder import ground, write

HOUR = 3600
NOON = datetime(2026, 12, 25, 12)
NIGHT = "Fri 25 Dec to Sat 26 Dec 2026"


def footage(output, camera, hours, length=1, **facts):
    """A row that begins so many hours after `NOON`."""
    seen = {"watched": "yes", "unseen": [], "duration": length * HOUR} | facts
    taken_at = NOON + timedelta(hours=hours)
    return output.row(f"{camera}/{hours}", camera=camera, taken_at=taken_at, **seen)


def list_events(output, *places):
    """Each in the first minute of the footage of a camera and an hour."""
    output.store.publish("events/a.jpg", encoded(texture(), "jpeg"))
    rows = []
    for camera, hours in places:
        start = NOON + timedelta(hours=hours)
        row = {"event": f"e{len(rows)}", "camera": camera, "scenes": [f"{camera}/{hours}"]}
        row |= {"start": start, "end": start + timedelta(minutes=1), "box": [1, 2, 3, 4]}
        rows.append(row | {"picture": "events/a.jpg", "clip": "events/a.mp4"})
    publish_events(output.store, rows)


def lanes(page):
    return [" ".join(text.split()) for text in page.locator(".lane:visible").all_inner_texts()]


def hours_of(page, selector):
    """Where a mark begins and ends, in 24ths of its track."""
    mark, track = (page.locator(each).first.bounding_box() for each in (selector, ".track:visible"))
    ends = mark["x"] - track["x"] + np.array([0, mark["width"]])
    return (24 * ends / track["width"]).tolist()


def test_a_real_visit_is_shown_and_one_click_plays_it(place, browse, tmp_path):
    def picture(number, has_visitor):
        frame = ground().copy()
        if has_visitor and 15 <= number <= 35:
            frame[30:50, 5 * number - 65 :][:, :7] = 230
        return frame

    for day in (25, 26):
        for role in ("visible", "thermal"):
            noise = np.random.default_rng(day).integers(
                9, size=(50, *ground().shape), dtype=np.uint8
            )
            frames = [picture(number, day == 25) for number in range(50)] + noise
            if role == "visible":
                frames[:, 60:, 20:100:8] = 200
            write(tmp_path / f"in/gate_{role}_202612{day}235958.mp4", frames, 5)
    options = {"method": "maximum", "metrics": "none", "register": "none"}
    fuse_archive(tmp_path / "in", f"{place}/out", **options)

    page = browse(375, f"{place}/out", height=667)

    expect(page.locator("h1")).to_have_text("1 new event at gate. All went well")
    assert lanes(page) == [
        "gate Nobody came in 10 s of footage 23:59:58 to 00:00:08",
        "gate 1 event in 10 s of footage 23:59:58 to 00:00:08",
    ]
    expect(page.locator(".track").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".events li")).to_have_text("00:00:01 gate · 4 s")
    page.locator(".events img").scroll_into_view_if_needed()
    expect(page.locator(".events img")).to_have_js_property("naturalWidth", 128)
    for way in (".events a", ".track a"):
        page.locator(way).click()
        expect(page.locator("dialog video")).not_to_have_js_property("currentTime", 0)
        expect(page.locator("dialog video")).to_have_js_property("videoWidth", 128)
        page.keyboard.press("Escape")
        expect(page.locator("dialog video")).to_have_count(0)

    assert page.locator(".tag").all_text_contents() == ["event", "sample"]
    thumbnail = page.locator(".scenes img").first.get_attribute("src")
    with PIL.Image.open(BytesIO(Store.at(f"{place}/out").read(thumbnail))) as shown:
        assert np.asarray(shown.convert("L"))[30:50].mean(axis=0).max() > 200


def test_nobody_came_is_told_from_we_did_not_see(output, opened):
    rows = [footage(output, "gate", hours) for hours in (6, 7, 9)]
    rows += [footage(output, "shed", 12, 6, unseen=[[HOUR, 3 * HOUR]])]
    rows += [footage(output, "mast", 12, watched="camera-moves", unseen=[[0, HOUR]])]
    rows += [footage(output, "yard", -72), footage(output, "noon", -1, 2)]
    rows += [output.failure("gate/bad", "empty", camera="gate", taken_at=NOON + timedelta(hours=8))]
    for row in rows[:-1]:
        row["output"] = "fused/a.mp4"
    write(Path(output.store.locate("fused/a.mp4")), [texture()] * 2)
    output.run(rows)

    page = opened()

    assert lanes(page)[:5] == [
        "gate Nobody came in 3 h of footage 18:00:00 to 22:00:00 · 1 h not seen: a scene failed",
        "mast We did not see 00:00:00 to 01:00:00 · the camera moves",
        "noon Nobody came in 1 h of footage 12:00:00 to 13:00:00",
        "shed Nobody came in 4 h of footage 00:00:00 to 06:00:00 · "
        "2 h not seen: the thermal was blank, missing or turning",
        "yard No footage",
    ]
    assert page.locator(".night h3").first.text_content() == NIGHT
    assert hours_of(page, "[data-camera=gate] .seen") == pytest.approx([6, 10], abs=0.2)
    assert hours_of(page, "[data-camera=shed] .unseen") == pytest.approx([13, 15], abs=0.2)
    expect(page.locator(".night").nth(1)).to_contain_text(
        "No camera has footage of the night before"
    )


@pytest.mark.parametrize("loss", ["run", "table", "damage"])
def test_a_visitor_who_is_not_listed_yet_is_never_denied(output, loss):
    facts = {"status": "failed", "error": "the disk is full"} if loss == "run" else {}
    output.run([footage(output, "gate", 6, telling_at=3.0)], **facts)
    if loss == "run":
        list_events(output)
    elif loss == "damage":
        output.store.publish(EVENTS_KEY, b"PAR1")

    page = output.page()

    assert "Nobody came" not in page
    assert ("The timeline is missing" if loss == "damage" else "We did not see") in page


def test_events_are_filtered_by_camera_night_and_time(output, everywhere, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_NIGHTS_IN_PAGE", 1)
    places = [("gate", hours) for hours in range(3, 17)] + [("yard", 10), ("yard", -14)]
    output.run([footage(output, *place) for place in places])
    list_events(output, *places)
    output.page()

    for page in everywhere():
        shown = page.locator(".events li:visible .about")
        expect(shown).to_have_count(12)
        page.get_by_role("button", name="Show all 15 events").click()
        expect(shown).to_have_count(15)
        page.get_by_role("button", name="Show earlier nights").click()
        page.locator("#events").get_by_label("Camera").select_option("yard")
        expect(shown).to_have_text(["22:00:00 yard · 1 min"] * 2)
        page.get_by_role("button", name="Show everything").click()

        page.locator("[name=night]").select_option(label=f"{NIGHT}: 15 events")
        page.get_by_label("After").fill("22:30")
        page.get_by_label("Before").fill("00:30")
        page.reload()
        expect(shown).to_have_text(["23:00:00 gate · 1 min", "00:00:00 gate · 1 min"])
        assert page.locator(".hours span").all_text_contents()[::2] == ["22:30", "23:30", "00:30"]
        assert np.mean(hours_of(page, ".track a:visible")) == pytest.approx(6.1, abs=0.1)


def test_a_night_writes_no_earlier_night_again_and_changed_events_show(output):
    def files():
        output.page()
        return {key: each for key, each in output.store.list().items() if "/night-" in key}

    output.run([footage(output, "gate", 6)])
    before = files()
    output.run([footage(output, "gate", 30)])
    assert before.items() < files().items()

    list_events(output, ("gate", 30))

    assert "gate 1 event in 1 still" in output.text("events")
