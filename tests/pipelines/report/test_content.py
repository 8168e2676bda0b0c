"""What the page says of outputs whose rows were chosen."""

import base64
import gzip
import json
import math
import re

import numpy as np
import pytest

from pipelines.output.ledger.table import to_table
from pipelines.output.runs.records import next_run, publish_record
from pipelines.output.runs.summary import Orphan, RunSummary
from pipelines.report import write_report
from pipelines.report.findings import results
from pipelines.report.findings.comparison import compare_methods
from pipelines.report.links import link_to
from pipelines.storage import LocalStore, Store
from support.commands import assert_refused, nightfuse

pytestmark = pytest.mark.filterwarnings("error")


def night(output, number, camera, sf, scenes=8):
    noise = np.random.default_rng(number).normal(0, 0.3, scenes)
    return [
        output.row(f"{camera}/{number}-{n}", camera=camera, sf=sf + each)
        for n, each in enumerate(noise)
    ]


def charts(output):
    key = re.search('data-charts="(.*?)"', output.page())[1]
    return json.loads(gzip.decompress(base64.b64decode(output.store.read(key).split(b'"')[1])))


@pytest.mark.parametrize(
    ("facts", "headline"),
    [
        ({}, "All went well"),
        ({"status": "running"}, "The run has not finished"),
        ({"status": "interrupted", "error": "it was told to stop"}, "The run was interrupted"),
        ({"status": "failed", "error": "no bucket"}, "The last run failed: it stopped on an error"),
        ({"unpaired": {"ir/x.png": "alone"}}, "Nothing failed, but 1 new file could not be paired"),
    ],
)
def test_the_headline_tells_how_the_last_run_went(output, facts, headline):
    output.run([output.row("a")], **facts)

    assert output.text("outcome").startswith(headline)


def test_a_first_run_that_was_killed_before_any_table_has_a_report(output):
    output.run(status="running")

    assert output.text("outcome").startswith("The run has not finished")


def test_failures_are_grouped_by_cause_and_the_new_ones_lead(output):
    def failure(scene, reason):
        error = f"{output.input.url}/{scene}.png: {reason}"
        return output.failure(scene, error, sources=[f"{scene}.png"])

    output.run([failure(f"old: {n}", f"truncated after {n} bytes") for n in range(3)])
    output.run(
        [failure("new", "it is empty"), output.row("fine")],
        status="failed",
        scenes=9,
        current=7,
        is_whole=False,
    )

    outcome = output.text("outcome")

    assert outcome.startswith("4 scenes failed")
    assert re.search("Fused 1 .* Current 7 .* Failed 4 scenes, 1 new Unpaired 0 ", outcome)
    assert re.search(
        "1 scene it is empty all new .* 3 scenes truncated after … bytes as before",
        output.text("problems"),
    )


def test_results_without_sources_are_listed_until_they_are_pruned(output):
    output.run([output.row("kept", en=7.0), output.row("lost", en=1.0)])
    output.run(orphans=[Orphan("lost", "average")])
    assert "lost new average" in output.text("problems")

    output.run(orphans=[Orphan("lost", "average")], pruned=1)

    assert "Deleted 1 result" in output.text("outcome")
    assert ">lost<" not in output.page()


def test_methods_are_compared_on_shared_scenes_in_each_metric_s_direction(output):
    rows = [
        output.row("a", "first", en=7.0, n_abf=0.1, psnr=math.inf),
        output.row("b", "first", en=5.0, n_abf=0.1, psnr=20.0),
        output.row("alone", "first", en=0.0, n_abf=9.0),
        output.row("b", "second", en=5.0, n_abf=0.2, psnr=30.0, method="external"),
        output.row("a", "second", en=6.0, n_abf=0.2, psnr=30.0, method="external"),
    ]

    [comparison] = compare_methods(
        to_table(rows), {("infrared-visible", "first"): 3, ("infrared-visible", "second"): 2}
    )

    first, second = comparison.entries
    assert [column.name for column in comparison.columns] == ["en", "psnr", "n_abf"]
    assert (first.label, comparison.shared_scenes) == ("first", 2)
    # Three wins, a tie and a loss. The infinite psnr is no contest.
    assert (first.rank, second.rank) == pytest.approx((6.5 / 5, 8.5 / 5))
    assert first.cells == [(6, 1, 1), (20, 0, 0), (0.1, 0, 1)]
    assert first.megapixels_per_second == pytest.approx(80 * 64 / 0.5e6)
    assert math.isnan(second.seconds)


def test_methods_without_a_shared_scene_are_not_ranked(output):
    output.run([output.row("a", en=7.0), output.row("b", "maximum", en=6.0)])

    text = output.text("methods")

    assert "each on its own scenes" in text
    assert "Mean rank" not in text


def test_a_fogged_lens_is_named_and_a_steady_camera_is_not(output):
    for number in range(4):
        output.run(night(output, number, "gate", 20) + night(output, number, "yard", 5))
    assert output.text("outcome").startswith("All went well")

    output.run(night(output, 4, "gate", 8) + night(output, 4, "yard", 5))

    outcome, trends = output.text("outcome"), output.text("trends")
    assert outcome.startswith("Nothing failed, but 1 camera changed")
    assert "The camera gate has changed" in outcome
    assert "gate/4-" in trends
    assert "yard/" not in trends


def test_trends_keep_results_that_later_runs_replaced(output):
    for en in (7.0, 6.0, 5.0):
        output.run([output.row("latest", en=en)])

    points = re.findall(
        r"average, run (\d), \d+ \w+: ([\d.]+), the median of 1 scene<", charts(output)
    )

    assert points == [("1", "7.00"), ("2", "6.00"), ("3", "5.00")]


def test_a_large_table_is_sampled_but_its_counts_are_exact(output, monkeypatch):
    monkeypatch.setattr(results, "MOST_COMPARED", 11)
    monkeypatch.setattr(results, "MOST_IN_A_MEDIAN", 5)
    for run in (1, 2):
        output.run([output.row(f"{run}/{n:03d}", camera="gate", en=n / 10) for n in range(101)])

    assert charts(output).count("5.00, the median of 101 scenes") == 4
    assert re.search("on a sample .* average 202 scenes", output.text("methods"))


def test_a_night_that_adds_scenes_leaves_the_index_of_the_others_alone(output):
    def index():
        output.page()
        return {key: each for key, each in output.store.list().items() if "/scenes-" in key}

    output.run([output.row("a")])
    before = index()
    output.run([output.row("b")])

    assert before.items() < index().items()


@pytest.mark.parametrize(
    ("output", "archive", "options", "link"),
    [
        ("s3://b/site/out", "s3://b/site/in put", {}, "./../in%20put"),
        ("s3://b/out", "s3://c/in", {}, "https://c.s3.amazonaws.com/in"),
        (
            "/out",
            "s3://c/in",
            {"endpoint_url": "http://me:secret@store:9000"},
            "http://store:9000/c/in",
        ),
        ("s3://b/out", "/in", {}, "file:///in"),
        ("/out", "memory://in", {}, None),
    ],
)
def test_sources_are_linked_wherever_a_browser_can_reach_them(output, archive, options, link):
    assert link_to(Store(output), Store(archive, options)) == link


def test_the_gallery_shows_the_middle_and_the_worst_and_reads_no_other_scene(output, monkeypatch):
    output.run([output.row(f"s{n:03d}", en=n / 100, sd=float(n)) for n in range(201)])
    fetch, fetched = LocalStore._fetch, []
    monkeypatch.setattr(LocalStore, "_fetch", lambda s, key: fetched.append(key) or fetch(s, key))

    text = output.text("gallery")

    assert re.findall(r"worst (s\d+)", text) == ["s000", "s001"]
    assert set(re.findall(r"typical (s\d+)", text)) < {f"s{n:03d}" for n in range(98, 103)}
    assert sum(key.endswith(".png") for key in fetched) == 6 * 3


def test_lost_and_damaged_files_cost_only_their_own_part(output):
    output.run([output.row("a", en=7.0), output.row("a", "maximum", en=6.0)])
    output.input.delete("ir.png")
    output.store.publish("fused/maximum.png", b"not an image")
    output.store.publish("runs/000000-x.json", b"{")
    output.store.publish("history/000000-x/all.parquet", b"PAR1")

    page = output.page()

    assert "The sources are not shown" in page
    assert "The result of maximum is not shown" in page
    assert page.count("is damaged, and was passed over") == 2
    assert len(set(re.findall(r"picture-\S+\.jpg", page))) == 1


def test_a_browser_is_told_that_the_report_in_a_bucket_is_a_page(bucket):
    store = Store.at(bucket)
    publish_record(store, RunSummary(next_run([])))

    write_report(store)

    assert store.filesystem().info(f"{bucket}/report.html")["ContentType"] == "text/html"


def test_the_command_writes_the_report_again_and_refuses_what_is_no_output(output, tmp_path):
    output.run([output.row("a")])

    assert str(output.path) in nightfuse("report", output.store.url).stdout
    assert "All went well" in output.path.read_text()
    assert_refused(nightfuse("report", tmp_path / "typo"), "typo/metrics.parquet")
    assert not (tmp_path / "typo").exists()
    output.store.publish("metrics.parquet", b"")
    assert_refused(nightfuse("report", output.store.url), "is damaged")
