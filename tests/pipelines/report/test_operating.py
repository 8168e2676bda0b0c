"""The page agrees with the run, and answers to a touch: from a disk, and from a bucket."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import shapely
from playwright.sync_api import expect

from pipelines import fuse_archive, score_archive
from pipelines.fuse import job
from pipelines.output.runs.summary import Delivery
from support.images import encoded, texture
from support.nights import Night
from support.rasters import landscape, write_raster
from support.recorder import write


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path, "abcd", method="average", metrics="none")


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def counts(page, *names):
    return [int(page.inner_text(f"#count-{name}")) for name in names]


def test_a_run_that_is_stopped_counts_what_it_has_fused(night, everywhere, monkeypatch):
    fuse_in_turns = job.fuse_in_turns

    def stop_after_three(*arguments):
        yield [row for rows in fuse_in_turns(*arguments) for row in rows][:3]
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "fuse_in_turns", stop_after_three)
    with pytest.raises(KeyboardInterrupt):
        night.run()

    for page in everywhere():
        assert counts(page, "fused") == [night.records()[-1]["fused"]] == [3]
        assert texts(page, "#by-run td") == ["4 delivered 3 fused"]


def test_the_headline_says_that_sources_have_gone(night, everywhere):
    night.run()
    night.input.delete_all([key for key in night.input.list() if "a." not in key])
    night.run()

    for page in everywhere():
        assert texts(page, "h1") == ["Nothing failed, but the sources of 3 scenes have gone"]
    night.run()
    assert b"Nothing new; the sources of 3 scenes have gone" in night.output.read("report.html")


def test_scenes_that_were_not_scored_are_not_current(night, everywhere):
    theirs = night.input.beside(f"{night.input.url}-theirs")
    theirs.publish("a.png", encoded(texture()))

    summary = score_archive(night.input.url, theirs.url, night.output.url, metrics="en")

    for page in everywhere():
        assert counts(page, "scored", "current") == [summary.scored, summary.current] == [1, 0]


def test_a_clip_that_is_being_written_is_not_current(output, everywhere):
    output.run([output.row("a")])
    output.run(scenes=2, current=1, waiting={"b": "b.mp4 is still being written"})
    output.page()

    for page in everywhere():
        assert counts(page, "current") == [1]
        expect(page.locator("h1")).to_contain_text("1 scene that a recorder is still writing")


def test_a_small_trial_does_not_spoil_the_comparison(output, everywhere):
    output.run([output.row("0", "average", en=1.0)])
    seconds = {"slow": [0.1] + [9.0] * 9, "quick": [2.0] * 10, "third": [3.0] * 10}
    rows = [
        output.row(str(n), label, en=2.0, seconds=each, output="fused/average.png")
        for label, own in seconds.items()
        for n, each in enumerate(own)
    ]
    output.run([*rows, output.row("0", "maximum", en=1.0, excerpts=[[0, 1]])])
    output.page()

    for page in everywhere():
        assert texts(page, "#methods h3") == [
            "infrared-visible on the 10 scenes that all of them fused",
            "With the trial of average on the 1 scene that all of them fused",
        ]
        speeds = page.locator("[data-name=Speed]:visible").all_inner_texts()
        assert [speed.split()[0] for speed in speeds] == ["2.0", "9.0", "3.0"]


def test_a_failed_scene_is_found_by_its_own_date_and_keeps_its_links(tmp_path, everywhere):
    names = ["gate_20250301220000", "gate_20250302220000"]
    night = Night(tmp_path, names, method="average", metrics="none", camera="{camera}_*")
    night.run()
    broken = next(key for key in night.input.list() if names[0] in key)
    night.input.publish(broken, b"junk")
    night.run()

    for page in everywhere():
        page.locator("#find").get_by_label("To", exact=True).fill("2025-03-01")
        expect(page.locator(".found summary")).to_have_text(
            f"{names[0]} gate · 2025-03-01 22:00 failed"
        )
        expect(page.locator(".found img")).to_have_js_property("naturalWidth", 80)
        page.get_by_role("button", name="Show all").click()
        page.get_by_role("searchbox").fill(broken.upper())
        expect(page.locator(".found summary code")).to_have_text([names[0]])
        assert broken in texts(page, ".found dd a")

        assert texts(page, "#by-night th") == ["Camera", "2 Mar 2025", "1 Mar 2025", "gate"]
        assert texts(page, "#by-night td") == ["1 fused", "1 failed"]


def test_one_stray_file_is_told_of_alike_everywhere(night, everywhere):
    night.run()
    night.input.publish(next(iter(night.input.list())).replace("a.", "stray."), encoded(texture()))
    night.run()
    night.run()

    for page in everywhere():
        outcome = page.inner_text("#outcome")
        assert (outcome.count("new"), "none new" in outcome) == (1, True)
        assert counts(page, "unpaired", "silent") == [1, 0]
        page.get_by_role("link", name="1 file without a partner").click()
        expect(page.locator(":target")).to_contain_text("stray")


def test_a_doubt_is_shown_beside_its_own_result_and_blamed_on_its_own_camera(output, everywhere):
    rows = [output.row("gate/a", camera="gate", doubts=[])]
    output.run([*rows, output.row("gate/a", "maximum", camera="gate", doubts=["no-detail"])])
    of_the_yard = {"doubtful": 2, "doubts_by_camera": {"yard": {"no-detail": 2}}}
    output.run(is_whole=False, settings={"maximum": {}}, **of_the_yard)
    output.page()

    for page in everywhere():
        assert texts(page, "h1") == ["Nothing failed, but 1 scene of gate is doubtful"]
        assert texts(page, ".exhibit li:has(.doubt) b") == ["maximum"]
        assert page.locator(".exhibit .doubt").count() == 1
        assert texts(page, ".right .caption") == ["maximum"]


def test_a_picked_footprint_shows_as_a_filter(output, everywhere):
    places = {"west": shapely.box(0, 0, 1, 1), "east": shapely.box(2, 0, 3, 1)}
    output.run([output.row(name, footprint=place.wkb) for name, place in places.items()])
    output.page()

    for page in everywhere():
        page.get_by_role("link", name="Search").click()
        page.locator(".footprint").filter(has_text="west").click()
        expect(page.locator(".found summary code")).to_have_text(["west"])
        page.get_by_role("searchbox").fill("east")
        page.get_by_role("button", name="Overlapping the picked footprint").click()
        expect(page.locator(".found summary code")).to_have_text(["east"])


def test_the_clip_follows_the_method_and_plus_zooms_after_a_thumbnail(output, everywhere):
    widths = {"average": 80, "maximum": 96}
    for label, width in widths.items():
        write(Path(output.store.locate(f"fused/{label}.mp4")), [texture(64, width)] * 2)
    output.run([output.row("a", label, output=f"fused/{label}.mp4") for label in widths])
    output.page()

    for page in everywhere():
        for label, width in widths.items():
            page.get_by_role("radio", name=f"Show {label} on the right").check(force=True)
            expect(page.locator(".exhibit video")).to_have_js_property("videoWidth", width)
        page.locator(".scenes button").click()
        page.keyboard.press("+")
        assert page.locator(".controls output").inner_text().startswith("2")


def test_an_old_page_warns_after_a_reload_and_a_long_headline_fits(output, everywhere):
    names = [f"{'north-east-perimeter-' * 3}{number}" for number in range(4)]
    facts = {"silent": names, "deliveries": {name: Delivery("2026-01-01T00:00") for name in names}}
    started = (datetime.now(UTC) - timedelta(hours=37)).isoformat()
    output.run([output.row("a"), output.failure("b", "empty")], started_at=started, **facts)
    output.page()

    for page in everywhere(width=375, height=553):
        expect(page.locator(".tile", has_text="Failed")).to_be_in_viewport(ratio=1)
        for width in (375, 1280):
            page.set_viewport_size({"width": width, "height": 553})
            page.evaluate("scrollTo(0, 300)")
            page.reload()
            box = page.locator("#overdue").bounding_box()
            on_top = "([x, y]) => document.elementFromPoint(x, y)?.id"
            assert page.evaluate(on_top, [width / 2, box["y"] + 2]) == "overdue"


def test_trends_are_read_by_touch_and_a_camera_keeps_its_colour(output, everywhere, opened):
    def run(number, **scenes):
        output.run(
            [
                output.row(f"{camera}/{number}-{n}", camera=camera, en=len(camera) + number / 10)
                for camera, count in scenes.items()
                for n in range(count)
            ]
        )

    def colours(page):
        expect(page.locator("#by-camera")).to_be_visible()
        keys = page.locator("#by-camera .legend .key").all()
        return {key.inner_text().split()[0]: key.get_attribute("class") for key in keys}

    run(1, gate=2, north=1)
    run(2, gate=2, north=1)
    before = colours(opened())
    run(3, gate=1, north=5, dock=9)
    output.page()

    for page in everywhere():
        now = colours(page)
        assert (before.items() < now.items(), len(set(now.values()))) == (True, 3)
        chart = page.locator("#by-camera figure").last
        chart.locator("svg").click(position={"x": 50, "y": 50})
        expect(chart.locator("li")).to_contain_text(["4.10, the median of 2"])
        expect(chart.locator("li")).to_contain_text(["5.10, the median of 1"])


def test_bands_without_colours_are_named(tmp_path, everywhere):
    pan, bands = landscape(64)
    write_raster(tmp_path / "in/pan/a.tif", pan, 15)
    write_raster(tmp_path / "in/ms/a.tif", bands)
    fuse_archive(tmp_path / "in", tmp_path / "out", task="pansharpen", metrics="none")

    for page in everywhere():
        said = "Red shows band 1, green band 2, and blue band 3."
        expect(page.locator(".exhibit .remark")).to_contain_text([said, "colours may be false"])


def test_cures_and_withdrawn_results_are_named_and_found(output, opened):
    rows = [output.row("a", mended=["aligned", "palette"]), output.row("b", mended=["aligned"])]
    output.run([*rows, output.row("logo", status="withdrawn", error="it is of a logo")])
    page = opened()

    assert texts(page, "h1") == ["Nothing failed, but 1 scene is withdrawn"]
    assert texts(page, "#mended") == [
        "Mended before fusing: aligned in 2 scenes, palette in 1 scene"
    ]
    page.get_by_role("link", name="palette").click()
    expect(page.locator(".found summary code")).to_have_text(["a"])
    page.locator("#withdrawn").get_by_role("link", name="logo").click()
    expect(page.locator(".found .badge")).to_have_text(["withdrawn"])
