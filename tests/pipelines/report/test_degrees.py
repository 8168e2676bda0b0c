"""Temperatures on the page."""

import numpy as np
from playwright.sync_api import expect

from pipelines import fuse_archive
from support.thermograms import camera_record, counts_of, flir_jpeg, photograph_records


def test_the_page_tells_degrees_and_puts_the_hottest_first(browse, tmp_path):
    (tmp_path / "in").mkdir()
    photograph = photograph_records(np.full((128, 160, 3), 100, np.uint8))
    for name, hottest in (("a", 40), ("b", 85), ("c", 60)):
        counts = np.rint(counts_of(np.where(np.arange(80) < 40, 20, hottest))).astype("<u2")
        jpeg = flir_jpeg(pixels=counts.tobytes() * 64, more=camera_record() | photograph)
        (tmp_path / "in" / f"{name}.jpg").write_bytes(jpeg)
    fuse_archive(tmp_path / "in", tmp_path / "out", method="thermal-colour", metrics="none")
    page = browse()

    page.locator('.scenes button[title="b"]').click()
    stage, reading = page.locator(".stage"), page.locator(".reading")
    size = stage.bounding_box()
    for across, degrees in ((0.35, "20.0 °C"), (0.65, "85.0 °C")):
        stage.hover(position={"x": across * size["width"], "y": size["height"] / 2})
        expect(reading).to_have_text(degrees)
    stage.hover(position={"x": 10, "y": size["height"] / 2})
    expect(reading).to_be_hidden()
    ticks = page.locator(".exhibit:visible .scale span").all_inner_texts()
    assert (ticks[0], ticks[-1]) == ("20.0 °C", "85.0 °C")

    page.locator("#find").scroll_into_view_if_needed()
    page.get_by_label("Order").select_option("hottest")
    expect(page.locator(".found .cause")).to_have_text(["b", "c", "a"])
