"""Which problems stand, and since when, after runs that saw only a part or left little record."""

import json
import re
import zipfile

import pytest

from pipelines.output.runs.summary import Failure, Orphan
from pipelines.report import write_report
from support.servers import CHECKOUT

pytestmark = pytest.mark.filterwarnings("error")
WHOLE = {"is_whole": True, "settings": {"average": {}}}


def marks(output, section="problems"):
    if f'id="{section}"' not in output.page():
        return {}
    return dict(re.findall(r"(s/\w+) (new|old)\b", output.text(section)))


def test_a_failure_that_leaves_a_good_row_counts_until_a_run_has_mended_it(output):
    output.run([output.row("s/a")], **WHOLE)
    for mark in ("new", "old"):
        output.run(failures=[Failure("s/a", "average", "cannot read")], scenes=1, **WHOLE)
        assert marks(output) == {"s/a": mark}
        assert output.text("outcome").startswith("1 of 1 scene failed")

    output.run([output.row("s/a")], is_whole=False)

    assert marks(output) == {}


@pytest.mark.parametrize("is_whole", [True, None])
def test_a_failure_is_new_only_in_the_first_of_the_runs_that_have_it(output, is_whole):
    for row, mark in zip("xx.x", ("new", "old", None, "new"), strict=True):
        made = output.failure("s/a", "cannot read") if row == "x" else output.row("s/a")
        output.run([made], is_whole=is_whole)
        assert marks(output).get("s/a") == mark


def test_a_run_over_a_part_hides_no_problem_of_the_rest(output):
    rows = [output.failure("s/bad", "empty"), output.row("s/lost")]
    output.run(rows, orphans=[Orphan("s/lost", "average")], **WHOLE)

    output.run([output.row("s/other")], is_whole=False)

    assert output.text("outcome").startswith("1 scene failed")
    assert marks(output) == {"s/bad": "old", "s/lost": "old"}


def test_a_bad_file_that_is_now_left_out_no_longer_counts(output):
    output.run([output.failure("s/bad", "empty")], **WHOLE)

    output.run(**WHOLE)

    assert marks(output) == {}


def test_the_rows_of_a_method_that_is_no_longer_run_give_way_to_newer_ones(output):
    old = [output.failure(f"s/{name}", "empty", bad_input=True) for name in ("mended", "bad")]
    output.run([*old, output.row("s/odd", doubts=["misaligned"])], is_whole=True)

    output.run([output.row(name, "maximum", doubts=[]) for name in ("s/mended", "s/odd")])

    assert (marks(output), marks(output, "doubts")) == ({"s/bad": "old"}, {})


def test_a_doubt_is_old_though_its_scene_was_fused_again_and_goes_with_its_sources(output):
    output.run([output.row("s/a", doubts=["clipped"])], **WHOLE)
    output.run([output.row(name, doubts=["clipped"]) for name in ("s/a", "s/b")], **WHOLE)
    assert marks(output, "doubts") == {"s/a": "old", "s/b": "new"}
    assert output.text("outcome").startswith("Nothing failed, but 2 scenes of s are doubtful")

    output.run(orphans=[Orphan("s/b", "average")], **WHOLE)

    assert marks(output, "doubts") == {"s/a": "old"}
    assert "s/b" not in output.text("doubts")


def test_files_are_not_new_again_after_a_run_that_could_not_start(output):
    output.run(unpaired={"s/a": "alone"})
    output.run(status="failed", error="no bucket")
    output.run(unpaired={"s/a": "alone", "s/b": "alone"})

    assert marks(output) == {"s/a": "old", "s/b": "new"}


def test_an_output_of_the_first_release_gets_a_true_page(output, tmp_path):
    with zipfile.ZipFile(CHECKOUT / "tests/formats/stored/output-1.zip") as stored:
        stored.extractall(tmp_path)
    for record in (tmp_path / "out/runs").iterdir():
        record.write_text(json.dumps(json.loads(record.read_text()) | {"input": output.input.url}))
    released = '<title>All went well · nightfuse</title><b class="brand">nightfuse</b>'
    output.path.write_text(released)

    write_report(output.store)

    outcome = output.text("outcome")
    assert outcome.startswith("1 of 3 scenes failed")
    assert "2 scenes of an earlier release were never checked" in outcome
    assert re.search("broken old, since run [12], 25 Dec", output.text("problems"))
    assert re.search(r"the archive 1 failed .* gate/\* .* 1 fused", output.text("nights"))
    assert "not shown" not in output.page()
