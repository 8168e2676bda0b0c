"""One bad scene never costs another."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines import StorageError, fuse_archive
from pipelines.output.ledger import table
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import encoded, read_rows, texture, write_pairs


def test_a_truncated_file_fails_alone_until_it_is_replaced(place):
    archive, output = write_pairs(f"{place}/in"), f"{place}/out"
    whole = archive.read("vis/b.png")
    archive.publish("vis/b.png", whole[: len(whole) // 2])

    first = nightfuse("fuse", archive.url, output)
    rows = read_rows(output)
    assert first.returncode == 1
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"]
    assert archive.locate("vis/b.png") in rows[1]["error"]
    assert rows[1]["error"] in first.stdout
    assert not any(key.endswith("/b.png") for key in Store.at(output).list())

    assert nightfuse("fuse", archive.url, output).returncode == 1
    assert nightfuse("fuse", archive.url, output, "--max-failures", 1).returncode == 0
    assert read_rows(output) == rows

    archive.publish("vis/b.png", whole)
    assert nightfuse("fuse", archive.url, output).returncode == 0


def test_a_file_that_cannot_be_read_is_tried_again_every_run(tmp_path):
    archive = write_pairs(tmp_path / "in")
    archive.delete("ir/a.png")
    Path(archive.locate("ir/a.png")).symlink_to(tmp_path / "unmounted.png")
    summary = fuse_archive(archive.url, tmp_path / "out")
    assert summary.fused == 2
    assert "ir/a.png" in summary.failures[0].error
    assert fuse_archive(archive.url, tmp_path / "out", dry_run=True).stale == {
        "failed last time": 1
    }


def test_mismatched_and_absent_sources_are_named(tmp_path):
    archive = write_pairs(tmp_path / "in")
    archive.publish("ir/a.png", encoded(texture(20, 90)))
    manifest = tmp_path / "scenes.csv"
    manifest.write_text("scene,infrared,visible\na,ir/a.png,vis/a.png\nz,ir/z.png,vis/b.png\n")
    summary = fuse_archive(archive.url, tmp_path / "out", manifest=str(manifest))
    [absent] = (failure.error for failure in summary.failures)
    mismatched = read_rows(tmp_path / "out")[0]
    assert mismatched["doubts"]
    assert "is unsure" in mismatched["warnings"][0]
    assert "ir/z.png: it does not exist" in absent


def test_odd_names_stay_text(tmp_path):
    name = "[bold]é 50% $(x)"
    archive = write_pairs(tmp_path / "in", [name])
    archive.publish("ir/\x1b[2Jlone.png", b"")
    Path(os.fsdecode(os.fsencode(archive.url) + b"/ir/caf\xe9.png")).touch()
    result = nightfuse("fuse", archive.url, tmp_path / "out", "--method", "average")
    assert (tmp_path / f"out/fused/average/{name}.png").exists()
    assert "\x1b" not in result.stdout
    assert "its name is not UTF-8" in result.stdout


@pytest.mark.parametrize("kind", ["newer", "foreign"])
def test_a_table_that_is_not_ours_to_read_is_left_as_it_is(tmp_path, monkeypatch, kind):
    output = Store.at(tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(table, "FORMAT", table.FORMAT + 1)
        output.publish("metrics.parquet", table.to_parquet(table.to_table([]), {}))
    if kind == "foreign":
        pq.write_table(pa.table({"mine": [1]}), output.locate("metrics.parquet"))
    before = output.list()
    with pytest.raises(StorageError, match="upgrade" if kind == "newer" else "move it away"):
        fuse_archive(write_pairs(tmp_path / "in").url, output.url)
    assert output.list() == before
