"""Only what changed is fused again. These run on a real Ray, over folders and over S3."""

import json

import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.methods.sparse.dictionary import Dictionary, load_dictionary
from support.commands import execute
from support.images import encoded, read_image, texture, write_pairs
from support.nights import Night


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path, method="sr")


def test_images_and_rows_are_those_of_the_library(place):
    night = Night(place)
    summary = night.run(method=["sr", "average"], set={"step": 4})
    assert (summary.fused, summary.status) == (6, "ok")
    listing = night.output.list()
    for row in night.rows():
        sources = [read_image(night.input.locate(key)) for key in row["sources"]]
        settings = json.loads(row["settings"])
        fused = fusion.fuse(sources, method=row["method"], **settings)
        assert settings.get("step") == {"sr": 4, "average": None}[row["label"]]
        assert row["output"] == f"fused/{row['label']}/{row['scene']}.png"
        assert row["output_version"] == listing[row["output"]].version
        assert (row["status"], row["width"], row["height"]) == ("ok", 80, 64)
        assert_array_equal(read_image(night.output.locate(row["output"])), fused)
        assert fusion.score(sources, fused).items() <= row.items()
    assert json.loads(night.output.read(f"runs/{summary.run}.json"))["fused"] == 6


def test_exactly_the_scenes_concerned_are_redone(place):
    night = Night(place, method="sr")
    write_pairs(night.input.url, "abcd")
    night.run()
    assert night.redone() == []

    night.input.publish("ir/a.png", encoded(texture(seed=7)))
    night.output.delete("fused/sr/b.png")
    night.output.publish("fused/sr/c.png", encoded(texture()))
    write_pairs(night.input.url, "e")
    assert night.redone() == ["sr/a", "sr/b", "sr/c", "sr/e"]
    causes = {"sources changed": 1, "output missing": 1, "output changed": 1, "new": 1}
    assert night.summary.stale == causes
    assert night.redone() == []


def test_a_changed_setting_redoes_only_the_labels_that_have_it(night):
    night.run(method=["sr", "maximum"])
    assert night.redone(method=["sr", "maximum"], set={"step": 2}) == []
    assert night.redone(method=["sr", "maximum"], set={"step": 3}) == ["sr/a", "sr/b", "sr/c"]
    assert night.summary.stale == {"settings changed": 3}
    ranged = night.run(method="maximum", range={"infrared": (0, 99)}, dry_run=True)
    assert ranged.stale == {"settings changed": 3}


def test_a_dictionary_counts_by_its_content(night, tmp_path):
    atoms, file = load_dictionary("dct").atoms, tmp_path / "mine.safetensors"
    file.write_bytes(Dictionary(atoms).to_bytes(""))
    night.run(set={"dictionary": str(file)})
    file = file.rename(tmp_path / "moved.safetensors")
    assert night.redone(set={"dictionary": str(file)}) == []
    file.write_bytes(Dictionary(atoms[::2]).to_bytes(""))
    assert len(night.redone(set={"dictionary": str(file)})) == 3


def test_an_idle_run_starts_no_ray_and_opens_no_image(night):
    night.run()
    program = (
        "import sys, pipelines; opened = [];"
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(str(args[0])));"
        "summary = pipelines.fuse_archive(*sys.argv[1:], method='sr');"
        "print(summary.current, 'ray' in sys.modules, [p for p in opened if p.endswith('.png')])"
    )
    assert (
        execute("python", "-c", program, night.input.url, night.output.url).stdout == "3 False []\n"
    )


def test_a_new_metric_is_scored_without_fusing_again(night):
    night.run(metrics="en")
    before = night.rows()
    summary = night.run(metrics="q_g,hot_target")
    assert (summary.fused, summary.scored) == (0, 3)
    for old, new in zip(before, night.rows(), strict=True):
        assert (new["output_version"], new["en"]) == (old["output_version"], old["en"])
        assert 0 < new["q_g"] < 1
    assert night.redone(metrics="en,hot_target") == []


def test_only_and_limit_leave_the_other_results_alone(night):
    night.run()
    assert night.redone(only="[bc]", limit=1, force=True) == ["sr/b"]
    assert len(night.rows()) == 3


def test_another_format_replaces_the_file(night):
    night.run(limit=1)
    night.run(limit=1, format="jpeg")
    assert [key for key in night.output.list() if key.startswith("fused")] == ["fused/sr/a.jpg"]


@pytest.mark.parametrize("fate", ["deleted", "damaged", "left behind by a killed run"])
def test_the_table_is_rebuilt_from_history(night, fate):
    night.run(limit=2)
    older = night.output.read("metrics.parquet")
    night.run(set={"step": 4})
    expected = night.rows()
    if fate == "deleted":
        night.output.delete("metrics.parquet")
    else:
        night.output.publish("metrics.parquet", older[:99] if fate == "damaged" else older)
    assert night.run(set={"step": 4}).current == 3
    assert night.rows() == expected


def test_a_dry_run_writes_nothing(night):
    assert night.run(dry_run=True).stale == {"new": 3}
    assert night.output.list() == {}
