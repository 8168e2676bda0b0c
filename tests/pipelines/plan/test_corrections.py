"""A correction touches the rows that it matches, once, and never makes one worse."""

import json

import numpy as np
import pytest
import rasterio

from fusion.errors import InputError
from jobs.runs import carry_out
from pipelines.config.jobs import FuseConfig
from pipelines.fuse import worker
from pipelines.fuse.fusing import plan_fusing
from pipelines.plan import corrections, recipes
from pipelines.plan.corrections import Correction, Remedy
from support.images import encoded, texture
from support.nights import Night


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path, method="average", metrics="none")


@pytest.fixture
def correct(monkeypatch):
    """Adds a correction, as the next release would."""
    revision, all_of_them = corrections.present_revision() + 1, list(corrections.CORRECTIONS)
    monkeypatch.setattr(corrections, "CORRECTIONS", all_of_them)
    return lambda *how: all_of_them.append(Correction(revision, "it was wrong", *how))


def is_b(spec, row):
    return spec.name == "b"


def test_just_the_matching_rows_are_fused_and_a_dry_run_says_why(night, correct, capsys):
    night.run()
    correct(is_b)
    places = {"input": night.input.url, "output": night.output.url}
    carry_out(FuseConfig.load(None, night.options | places | {"dry_run": True}), plan_fusing)
    assert "b [average]: to be corrected, since it was wrong" in capsys.readouterr().out
    assert night.redone() == ["average/b"]
    assert {row["revision"] for row in night.rows()} == {corrections.present_revision()}
    assert night.redone() == []


def test_a_fusion_that_fails_leaves_the_row_and_is_tried_again(night, correct, monkeypatch):
    def refuse(*_):
        raise InputError("today's release cannot read it")

    night.run()
    correct(is_b)
    row, images = night.rows()[1], night.output.list("fused")
    with monkeypatch.context() as patch:
        patch.setattr(worker, "open_scene", refuse)
        assert [failure.scene for failure in night.run().failures] == ["b"]
    assert (night.rows()[1], night.output.list("fused")) == (row, images)
    assert night.redone() == ["average/b"]


def test_a_stack_that_has_lost_a_frame_waits_for_it(tmp_path, correct):
    night = Night(tmp_path, "", task="multi-focus", method="average", metrics="none")
    for frame in "123":
        night.input.publish(f"b/{frame}.png", encoded(texture()))
    night.run()
    correct(is_b)
    frame, away = tmp_path / "in/b/3.png", tmp_path / "3.png"
    frame.rename(away)
    assert (night.redone(), night.summary.kept) == ([], [("b", "average")])
    away.rename(frame)
    assert night.redone() == ["average/b"]


def test_a_check_decides_what_is_fused(night, correct, monkeypatch):
    night.input.publish("ir/b.png", encoded(np.zeros((64, 80), np.uint8)))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "health_columns", lambda *_: {"doubts": []})
        night.run()
    correct(lambda *_: True, Remedy.CHECK)
    correct(lambda _, row: "blank-source" in row["doubts"])
    summary = night.run()
    assert (summary.stale, summary.scored, summary.fused) == ({"to be looked at": 3}, 2, 1)
    assert night.redone() == []


def test_a_wrong_survey_is_replaced_for_the_matching_rows_and_for_new_scenes(night, correct):
    night.run(camera="*", limit=2)
    correct(is_b, Remedy.SURVEY)
    assert night.redone(camera="*") == ["average/b", "average/c"]
    assert len(night.output.list("cameras")) == 2
    assert night.redone(camera="*") == []


def test_a_check_that_finds_a_survey_wrong_is_not_repeated_for_ever(night, correct):
    night.run(camera="*")
    correct(lambda *_: True, Remedy.CHECK)
    correct(lambda spec, row: "needed_cures" in row and is_b(spec, row), Remedy.SURVEY)
    causes = [night.run(camera="*").stale for _ in range(3)]
    assert causes == [{"to be looked at": 3}, {"to be corrected": 1}, {}]
    assert "it was wrong" not in night.rows()[1]["warnings"]


@pytest.mark.parametrize(("register", "redone"), [(None, []), ("shift", ["average/b"])])
def test_the_aligned_stacks_of_the_first_release_are_fused(tmp_path, monkeypatch, register, redone):
    night = Night(tmp_path, "", task="multi-focus", method="average", register=register)
    for frame in "12":
        night.input.publish(f"b/{frame}.png", encoded(texture()))
    with monkeypatch.context() as patch:
        patch.setattr(recipes, "present_revision", lambda: 1)
        night.run(metrics="none")
    assert night.redone(metrics="none") == redone


def test_a_withdrawn_result_leaves_the_catalogue_and_the_report_names_it(night, correct):
    write_geotiffs(night)
    night.run()
    assert [key for key in night.output.list("stac") if "/undated/d-" in key]
    correct(lambda spec, _: spec.name == "d", Remedy.WITHDRAW)
    summary = night.run(source=["infrared=ir/{scene}.png", "visible=vis/{scene}.png"])
    assert (summary.withdrawn, summary.status) == ([("d", "average", "it was wrong")], "ok")
    assert not night.output.list("stac")
    assert b"it was wrong" in night.output.read("report.html")
    assert json.loads(night.output.read(f"runs/{summary.run}.json"))["withdrawn"][0]["scene"] == "d"


def write_geotiffs(night):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    for role in ("ir", "vis"):
        shape = {"width": 80, "height": 64, "count": 1, "dtype": "uint8"}
        with rasterio.open(night.input.locate(f"{role}/d.tif"), "w", **shape, **place) as file:
            file.write(texture(), 1)
