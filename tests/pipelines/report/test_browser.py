"""The page in a real Chromium."""

import io
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import av
import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from pipelines.output.runs.summary import Orphan
from pipelines.report.page import timeline
from support.images import encoded, read_image, texture

MARKUP = '<img src=x onerror="alert(1)"></title></script><b id="made">&amp;\'{{ 7 * 7 }}'


def two_nights(output, name="scene", **facts):
    for night in (1, 2):
        rows = [
            output.row(f"{name} {night}-{n}", label, camera=name, en=7 - n / 50, sd=40.0 + night)
            for n in range(8)
            for label in ("maximum", "average")
        ]
        odd = output.row(f"{name} odd", "maximum", camera=name, en=1.0, warnings=[name])
        doubted = output.row(f"{name} doubted {night}", "maximum", camera=name, doubts=["clipped"])
        output.run([*rows, odd, doubted, output.failure(f"{name} bad", name)], **facts)


def halves_showing(page, *files):
    """Which of the files the left and the right of the stage look most like."""
    page.locator(".stage img").evaluate_all("all => Promise.all(all.map(each => each.decode()))")
    shot = Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("L")
    seen = np.asarray(shot.resize((80, 64), Image.Resampling.BOX), float)
    greys = [Image.fromarray(read_image(file)).convert("L") for file in files]
    errors = np.abs(seen - np.array(greys))[:, 10:]
    return [errors[..., half].mean(axis=(1, 2)).argmin() for half in (np.s_[5:30], np.s_[50:75])]


def test_the_slider_wipes_between_the_two_chosen_pictures(output, opened):
    two_nights(output)
    files = [output.input.locate(key) for key in ("vis.png", "ir.png")]
    files.append(output.store.locate("fused/maximum.png"))
    page = opened()
    assert halves_showing(page, *files) == [0, 2]

    page.get_by_role("slider").press("End")
    assert halves_showing(page, *files) == [0, 0]

    box = page.locator(".stage").bounding_box()
    page.locator(".handle").hover(position={"x": 10, "y": 100})
    page.mouse.down()
    page.mouse.move(box["x"] + 1, box["y"] + 100)
    page.mouse.up()
    assert halves_showing(page, *files) == [2, 2]

    page.get_by_role("slider").fill("50")
    page.get_by_role("radio", name="Show infrared on the left").check(force=True)
    page.locator(".scenes button").last.click()
    assert halves_showing(page, *files) == [1, 2]


def test_the_keyboard_zooms_and_pans_both_sides_alike(output, opened):
    two_nights(output)
    page = opened()

    def view():
        """The pictures' left, top and width, in widths and heights of the stage."""
        left, right = (page.locator(f".{side} img").bounding_box() for side in ("left", "right"))
        stage = page.locator(".stage").bounding_box()
        assert left == right
        x, y = (left["x"] - stage["x"]) / stage["width"], (left["y"] - stage["y"]) / stage["height"]
        return pytest.approx((x, y, left["width"] / stage["width"]), abs=0.01)

    page.get_by_role("button", name="Zoom in").press("Enter")
    assert view() == (-0.5, -0.5, 2)
    page.keyboard.press("ArrowRight")
    assert view() == (-0.6, -0.5, 2)
    page.locator(".stage").press("ArrowUp")
    assert view() == (-0.6, -0.4, 2)
    page.keyboard.press("-")
    assert view() == (0, 0, 1)


def test_back_returns_to_the_chosen_scene_and_view(output, opened):
    two_nights(output)
    page = opened()
    page.locator(".scenes button").nth(2).click()
    page.get_by_role("radio", name="Show infrared on the left").check(force=True)
    page.get_by_role("radio", name="Show average on the right").check(force=True)
    page.get_by_role("slider").fill("30")
    page.get_by_role("button", name="Zoom in").click()

    for link in (
        page.get_by_role("link", name="Trends"),
        page.locator(".exhibit:visible li a").first,
    ):
        link.click()
        page.wait_for_url(lambda url: not url.endswith("report.html"))
        page.go_back()

        expect(page.locator(".scenes button").nth(2)).to_have_attribute("aria-pressed", "true")
        expect(page.locator(".caption:visible")).to_have_text(["average", "infrared"])
        for side, name in (("left", "infrared"), ("right", "average")):
            expect(page.get_by_role("radio", name=f"Show {name} on the {side}")).to_be_checked()
            listed = page.locator(f".exhibit:visible [alt={name}]").evaluate("each => each.src")
            assert page.locator(f".{side} img").get_attribute("src") == listed
        expect(page.get_by_role("slider")).to_have_value("30")
        expect(page.locator(".stage")).to_have_css("--wipe", "30%")
        expect(page.locator(".controls output")).to_have_text("2\N{MULTIPLICATION SIGN}")


def test_every_problem_of_a_cause_can_be_reached(output, opened):
    failures = [output.failure(f"bad/{n:03d}", f"truncated after {n} bytes") for n in range(400)]
    warned = [output.row(f"w/{n}", warnings=[f"{n} frames have no partner"]) for n in range(30)]
    output.run(failures[:390])
    output.run(failures[390:] + warned)
    page = opened()

    page.locator("#failures summary").click()
    page.get_by_role("button", name="Show 250 more scenes").click()
    expect(page.locator("#failures li code")).to_have_count(400)
    assert len(set(page.locator("#failures li code").all_text_contents())) == 400
    assert page.locator("#failures .mark.new").count() == 10

    page.locator("#warnings summary").click()
    page.get_by_role("link", name="Find all 30 scenes").click()
    expect(page.get_by_role("status").last).to_have_text("30 of 430 scenes")
    page.get_by_role("button", name="Show more of the other 10 scenes").click()
    expect(page.locator(".found li")).to_have_count(30)


def test_a_scene_is_found_by_name_camera_date_or_doubt_and_links_to_its_files(output, opened):
    odd = "a #1 100%?.png"
    output.input.publish(odd, encoded(texture()))
    output.store.publish(f"fused/{odd}", encoded(texture()))
    rows = [
        output.row("x/one", camera="gate", taken_at=datetime(2025, 3, 1, 22)),
        output.row("x/two", camera="gate", taken_at=datetime(2025, 3, 2, 22), doubts=["frozen"]),
        output.row("x/Three", camera="yard", sources=[odd, "vis.png"], output=f"fused/{odd}"),
    ]
    output.run([*rows, output.row("x/one", "maximum", camera="gate")])
    page = opened()
    found = page.locator(".found summary code")

    page.get_by_label("From").fill("2025-03-02")
    page.get_by_label("To", exact=True).fill("2025-03-02")
    expect(found).to_have_text(["x/two"])
    page.get_by_role("button", name="Show all").click()
    expect(found).to_have_text(["x/two", "x/Three", "x/one"])
    page.get_by_text("By run").click()
    page.locator("#nights").get_by_role("link", name="yard").click()
    expect(found).to_have_text(["x/Three"])
    page.get_by_role("button", name="Show all").click()
    queries = {
        "gate": "two one",
        "2025-03-01": "one",
        "frozen": "two",
        "yard frozen": "",
        "three": "Three",
    }
    for words, names in queries.items():
        page.get_by_role("searchbox").fill(words)
        expect(found).to_have_text([f"x/{name}" for name in names.split()])

    expect(page.locator(".found img")).to_have_js_property("naturalWidth", 80)
    links = page.locator(".found dd a").evaluate_all("all => all.map(each => each.href)")
    files = [output.store.locate(f"fused/{odd}"), *map(output.input.locate, (odd, "vis.png"))]
    assert [Path(unquote(urlsplit(link).path)) for link in links] == list(map(Path, files))
    page.locator(".found dd a").first.click()
    page.wait_for_url("**/fused/*")
    page.go_back()
    expect(found).to_have_text(["x/Three"])


def test_a_clip_plays_and_one_that_cannot_says_so(output, opened):
    for key, codec in (("fused/a.mp4", "libx264"), ("fused/b.mp4", "mpeg4")):
        with av.open(output.store.locate(key), "w") as container:
            stream = container.add_stream(codec, 30, width=80, height=64, pix_fmt="yuv420p")
            for seed in range(3):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(texture(seed=seed), "gray")))
            container.mux(stream.encode())
    output.run([output.row(name, output=f"fused/{name}.mp4") for name in "ab"])
    page = opened()

    video = page.locator(".exhibit:visible video")
    video.evaluate("clip => { clip.muted = true; return clip.play(); }")
    expect(video).to_have_js_property("ended", True)
    assert video.evaluate("clip => clip.videoWidth") == 80
    page.locator(".scenes button").last.click()
    expect(page.locator(".exhibit:visible")).to_contain_text("this browser cannot play it")


def test_footprints_lie_on_a_map_that_follows_the_search(output, opened):
    """At 60 degrees a degree of longitude is half as long, and these straddle the date line."""
    across = shapely.MultiPolygon([shapely.box(179, 59, 180, 60), shapely.box(-180, 59, -179, 60)])
    places = {"across": across, "north-east": shapely.box(-178, 60.5, -176, 61.5)}
    places["within"] = shapely.box(179.2, 59.2, 179.6, 59.4)
    rows = [output.row(name, sensor="s2", footprint=place.wkb) for name, place in places.items()]
    output.run([*rows, output.row("nowhere")])
    page = opened()
    page.get_by_role("link", name="Search").click()
    footprints = page.locator(".footprint")

    expect(footprints).to_have_count(3)
    first, second = (footprints.filter(has_text=name).bounding_box() for name in list(places)[:2])
    side = first["height"]
    assert first["width"] == pytest.approx(side, rel=0.05)
    assert (second["x"] - first["x"]) / side == pytest.approx(1.5, rel=0.05)
    assert (first["y"] - second["y"]) / side == pytest.approx(1.5, rel=0.05)
    assert {"60°N", "178°W"} <= {
        text.replace(".0", "") for text in page.locator("#map text").all_text_contents()
    }

    footprints.filter(has_text="within").click()
    expect(page.locator(".found summary code")).to_have_text(["across", "within"])
    page.go_back()
    page.get_by_role("searchbox").fill("north")
    expect(footprints).to_have_count(1)


def test_the_page_alone_tells_the_state_and_its_own_age(output, browse, tmp_path):
    started = datetime.now(UTC) - timedelta(days=3)
    output.run([output.row("a"), output.failure("b", "empty")], started_at=started.isoformat())
    output.page()
    expect(browse().locator("#alone")).to_be_hidden()
    (tmp_path / "mail").mkdir()
    shutil.copy(output.path, tmp_path / "mail")

    page = browse(folder="mail")

    expect(page.locator("h1")).to_have_text("1 of 2 scenes failed")
    expect(page.locator("#overdue")).to_contain_text("Its last run began 3 days ago")
    expect(page.locator("#alone")).to_be_visible()
    assert all("ERR_FILE_NOT_FOUND" in complaint.text for complaint in browse.complaints)
    page.goto("about:blank")
    browse.complaints.clear()


# The texts that lie on one another, or outside the page or a box that hides them.
_UNREADABLE = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const boxes = [], faults = [];
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  while (texts.nextNode()) {
    const text = texts.currentNode, parent = text.parentElement, range = new Range();
    const mayBeCut = parent.closest(".nights, .scenes .name, .long h1, .where");
    if (!text.data.trim() || !parent.checkVisibility() || mayBeCut) continue;
    range.selectNode(text);
    const holder = parent.closest(".stage, .scroll, .tile, .card") ?? document.body;
    const around = holder.getBoundingClientRect();
    for (const box of range.getClientRects()) {
      if (shared(box, around, "left", "right") < box.width - 1) faults.push([text.data]);
      for (const [other, data] of boxes) {
        if (shared(box, other, "left", "right") > 1 && shared(box, other, "top", "bottom") > 5) {
          faults.push([text.data, data]);
        }
      }
      boxes.push([box, text.data]);
    }
  }
  return faults;
}"""


def test_on_a_phone_no_text_is_cut_off_or_lies_on_another(output, opened):
    name = "x" * 70
    two_nights(output, name, unpaired={name: name}, silent=[name], partnerless={f"{name}2": 12345})
    page = opened(width=320)
    page.get_by_role("searchbox").fill("odd")
    expect(page.locator(".particulars")).to_be_visible()
    expect(page.locator("#by-camera")).to_be_visible()
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")

    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate(_UNREADABLE) == []
    camera, night = (
        page.locator(f".nights tbody {cell}").first.bounding_box() for cell in ("th", "td")
    )
    assert camera["x"] + camera["width"] <= night["x"] < night["x"] + night["width"] < 320


def test_a_camera_s_name_stays_text_in_a_night_that_is_loaded_later(output, opened, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_NIGHTS_IN_PAGE", 0)
    seen = {"watched": "yes", "duration": 60.0, "taken_at": datetime(2026, 3, 1, 22)}
    output.run([output.row(MARKUP, camera=MARKUP, doubts=["misaligned"], **seen)])
    page = opened()

    page.locator("#events [name=camera]").select_option(MARKUP)

    for place in (".lane:visible", "#matching", "#by-night"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("#made, img[src=x]").count() == 0


def test_names_and_errors_that_hold_markup_stay_text(output, opened):
    unpaired = {f"{MARKUP}{n}": MARKUP for n in range(151)}
    facts = {"unpaired": unpaired, "unsupported": {MARKUP: MARKUP}, "warnings": [MARKUP]}
    facts |= {"silent": [MARKUP], "orphans": [Orphan(MARKUP, MARKUP)], "kept": [Orphan(MARKUP, "")]}
    two_nights(output, MARKUP, **facts)
    assert MARKUP in opened().locator("h1").text_content()
    output.run(status="failed", error=MARKUP)

    page = opened()
    page.locator("#unpaired summary").click()
    page.locator("#unpaired button").click()
    page.locator("#failures li a").click()

    expect(page.locator("#unpaired li")).to_have_count(151)
    places = "outcome doubts failures unpaired unsupported orphans kept warnings nights gallery"
    for place in f"{places} by-camera unusual find".split():
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    expect(page.locator(".found .particulars")).to_contain_text(MARKUP)
    assert page.locator("#made, img[src=x]").count() == 0
    assert page.locator(".scenes button").first.get_attribute("title").startswith(MARKUP)
