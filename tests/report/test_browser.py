"""The page in a real Chromium."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from pipelines.output.summary import Orphan
from support.images import read_image

MARKUP = '<img src=x onerror="alert(1)"></title></script><b id="made">&amp;\'{{ 7 * 7 }}'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, output):
    """Opens the report, and in the end demands a silent console and no request but its own."""
    page, complaints, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(width=1280):
        output.page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(output.path.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [output.path.as_uri()]


def two_nights(output, name="scene", **facts):
    for night in (1, 2):
        rows = [
            output.row(f"{name} {night}-{n}", label, camera=name, en=7 - n / 50, sd=40.0 + night)
            for n in range(8)
            for label in ("maximum", "average")
        ]
        odd = output.row(f"{name} odd", "maximum", camera=name, en=1.0, warnings=[name])
        output.run([*rows, odd, output.failure(f"{name} bad", name)], **facts)


def halves_showing(page, *files):
    """Which of the files the left and the right of the stage look most like."""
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


def test_zooming_enlarges_both_sides_alike(output, opened):
    two_nights(output)
    page = opened()

    page.get_by_role("button", name="Zoom in").click()

    left, right = (page.locator(f".{side} img").bounding_box() for side in ("left", "right"))
    assert left == right
    assert left["width"] == pytest.approx(2 * page.locator(".stage").bounding_box()["width"])


def test_long_names_do_not_widen_the_page_on_a_phone(output, opened):
    two_nights(output, "x" * 300)

    assert opened(width=360).evaluate("document.documentElement.scrollWidth") == 360


def test_names_and_errors_that_hold_markup_stay_text(output, opened):
    facts = {"unpaired": {MARKUP: MARKUP}, "warnings": [MARKUP], "error": MARKUP}
    two_nights(output, MARKUP, orphans=[Orphan(MARKUP, MARKUP)], **facts)

    page = opened()

    assert page.locator("#made, img[src=x]").count() == 0
    for place in ("outcome", "failures", "unpaired", "orphans", "warnings", "gallery", "by-camera"):
        assert MARKUP in page.locator(f"#{place}").text_content(), place
    assert MARKUP in page.locator("#unusual").text_content()
    assert page.locator(".scenes button").first.get_attribute("title").startswith(MARKUP)
