"""An output of format 1 stays current in every later release.

`output-1.zip` holds made 16x16 pairs and three nights' work on them, with `--camera 'gate/*'`.
Its files are put in S3, where versions follow from content alone. Never make it anew.
"""

import zipfile
from pathlib import Path

import pytest

from pipelines import fuse_archive
from pipelines.report.findings.rows import Rows
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from support.images import read_image, read_rows

OPTIONS = {"method": "average", "camera": "gate/*", "metrics": "en,q_g"}


@pytest.fixture
def output(bucket):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "output-1.zip") as files:
        for key in files.namelist():
            Store.at(bucket).publish(key, files.read(key))
    return Store.at(f"{bucket}/out")


@pytest.mark.parametrize("from_history", [False, True])
def test_its_results_are_current_and_its_rows_whole(bucket, output, from_history):
    rows = read_rows(output.url)
    if from_history:
        output.delete("metrics.parquet")
    summary = fuse_archive(f"{bucket}/in", output.url, **OPTIONS)
    assert (summary.fused, summary.scored, summary.warnings) == (0, 2, [])
    assert [failure.scene for failure in summary.failures] == ["broken"]
    assert summary.run.startswith("000004-")
    for then, now in zip(rows, read_rows(output.url), strict=True):
        assert (then | {"run": now["run"]}).items() <= now.items()
    assert b"gate/a" in output.read("report.html")


def test_its_cameras_survey_is_used_for_a_new_scene(bucket, output, connected):
    surveys, archive = output.list("cameras"), Store.at(f"{bucket}/in")
    for role in ("ir", "vis"):
        archive.publish(f"gate/{role}/new.png", archive.read(f"gate/{role}/a.png"))
    assert fuse_archive(archive.url, output.url, **OPTIONS).fused == 1
    assert output.list("cameras") == surveys
    old, new = (read_image(output.locate(f"fused/average/gate/{n}.png")) for n in ("a", "new"))
    assert (old == new).all()


def test_the_report_has_its_specs_before_any_run(output):
    specs = Rows.stored_in(output, may_be_missing=False).read(["spec"])["spec"].to_pylist()
    assert [SceneSpec.from_json(spec).keys for spec in specs] == [
        tuple(row["sources"]) for row in read_rows(output.url)
    ]
