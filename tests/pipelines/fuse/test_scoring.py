"""Scoring another tool's results into the same table."""

import pytest

import fusion
from pipelines import score_archive
from pipelines.archive.external import match_results
from pipelines.storage import Store
from support.commands import assert_refused, nightfuse
from support.images import encoded, read_image, texture
from support.nights import Night

SCENES = {"day/01": ("day/IR01.bmp", "day/VIS01.bmp"), "night/7": ("night/IR7.png", "night/V7.png")}


@pytest.fixture
def theirs(tmp_path):
    store = Store.at(tmp_path / "their-net")
    for seed, name in enumerate("abc"):
        store.publish(f"{name}.bmp", encoded(texture(seed=seed + 50), "bmp"))
    return store


@pytest.mark.parametrize(
    "names", [("day/01.png", "night/7.png"), ("ir01.jpg", "V7.jpg"), ("F1.bmp", "fused_007.bmp")]
)
def test_results_are_matched_by_name(names):
    found, left_over = match_results(SCENES, [*reversed(names), "F2.png", "notes.txt"])
    assert (found, list(left_over)) == (dict(zip(SCENES, names, strict=True)), ["F2.png"])


def test_rival_results_are_matched_only_by_a_pattern():
    names = ["day/01_a.png", "day/01_b.png"]
    assert match_results(SCENES, names)[0] == {}
    assert match_results(SCENES, names, "{scene}_b.png")[0] == {"day/01": "day/01_b.png"}


def test_their_rows_stand_beside_ours_and_only_changes_are_scored(tmp_path, theirs):
    night = Night(tmp_path, method="average")
    night.run()
    places = night.input.url, theirs.url, night.output.url
    assert "3 scored" in nightfuse("score", *places).stdout
    for row in [row for row in night.rows() if row["label"] == "their-net"]:
        sources = [read_image(night.input.locate(key)) for key in row["sources"]]
        assert fusion.score(sources, read_image(row["output"])).items() <= row.items()
    assert len(night.rows()) == 6
    assert b"their-net" in night.output.read("report.html")
    assert (score_archive(*places).current, night.run().current) == (3, 3)

    theirs.publish("a.bmp", encoded(texture(), "bmp"))
    theirs.publish("b.bmp", encoded(texture(20, 90), "bmp"))
    theirs.delete("c.bmp")
    summary = score_archive(*places, prune=True)
    [failure] = summary.failures
    assert (summary.scored, summary.pruned, failure.scene) == (1, 1, "b")
    assert theirs.locate("b.bmp") in failure.error
    assert sorted(theirs.list()) == ["a.bmp", "b.bmp"]

    assert_refused(nightfuse("score", *places, "--label=average"), "choose another --label")


def test_results_that_name_no_scene_are_refused(tmp_path, theirs):
    night = Night(tmp_path, scenes="xyz")
    assert_refused(nightfuse("score", night.input.url, theirs.url, night.output.url), "--pattern")
