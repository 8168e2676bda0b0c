"""Aligning by hand what no search could."""

import tomllib

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from pipelines import fuse_archive
from pipelines.report.pictures import matching
from pipelines.storage import Store
from support.images import encoded, psnr, read_image, read_rows, texture

CAMERA = 'the "gate"'
TO_INFRARED = np.array([[0.6, 0.04, -12], [-0.03, 0.62, -5]])
SPOTS = np.array([(40, 30), (130, 25), (135, 100), (35, 95)], float)


def click(page, name, spot, width):
    picture = page.locator(f".matching .{name} svg")
    x, y = (spot + 0.5) * picture.bounding_box()["width"] / width
    picture.click(position={"x": x, "y": y})


def test_clicked_points_give_lines_that_align_the_camera(everywhere, tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "_SIDE", 100)  # Points are in the files' pixels all the same.
    visible, archive = cv2.GaussianBlur(texture(120, 160), (0, 0), 1.5), Store.at(tmp_path / "in")
    archive.publish(f"{CAMERA}/vis/a.png", encoded(visible))
    archive.publish(f"{CAMERA}/ir/a.png", encoded(cv2.warpAffine(visible, TO_INFRARED, (80, 60))))
    options = {"method": "average", "metrics": "none", "camera": "{camera}/*"}
    fuse_archive(archive.url, tmp_path / "out", register="none", **options)
    theirs = np.c_[SPOTS, np.ones(4)] @ TO_INFRARED.T

    for page in everywhere():
        page.get_by_role("link", name="Align by hand").first.click()
        expect(page.locator(".next")).to_have_text("Click point 1 in the visible picture.")
        click(page, "visible", np.array([80, 60]), 160)
        page.get_by_role("button", name="Undo").click()
        for number, (own, other) in enumerate(zip(SPOTS, theirs, strict=True)):
            expect(page.locator(".lines")).to_be_visible(visible=number > 1)
            page.get_by_label("Zoom", exact=False).first.select_option(str(1 + number % 2))
            click(page, "visible", own, 160)
            click(page, "infrared", other, 80)

        lines, point = page.inner_text(".lines pre"), page.locator(".visible .point path").first
        picture = page.locator(".matching .visible svg")
        for spot in (SPOTS[0] + 9, SPOTS[0]):
            x, y = (spot + 0.5) * picture.bounding_box()["width"] / 160
            point.drag_to(picture, target_position={"x": x, "y": y})
            assert lines != (lines := page.inner_text(".lines pre"))

        overlaid = page.locator(".overlay image").last.get_attribute("transform")
        back = np.array(overlaid[len("matrix(") : -1].split(","), float).reshape(3, 2)
        assert np.c_[theirs + 0.5, np.ones(4)] @ back == pytest.approx(SPOTS + 0.5, abs=0.5)
        config = tomllib.loads(page.locator(".lines pre").text_content())
        points = config["cameras"][CAMERA]["register"]["points"]
        assert np.array(points) == pytest.approx(np.c_[SPOTS, theirs], abs=0.35)

    fuse_archive(archive.url, tmp_path / "out", **options, **config)

    [row], inner = read_rows(tmp_path / "out"), np.s_[35:90, 45:125]
    assert psnr(read_image(tmp_path / "out" / row["output"])[inner], visible[inner]) > 35
    assert 'id="matching"' not in (tmp_path / "out/report.html").read_text()


def test_what_lies_on_a_map_is_not_offered(output):
    output.run([output.row("a", doubts=["misaligned"], crs="EPSG:32633")])

    assert "Align by hand" not in output.page()
