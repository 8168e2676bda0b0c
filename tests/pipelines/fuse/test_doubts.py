import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines import fuse_archive, score_archive
from pipelines.output.ledger.table import open_parquet, to_parquet
from pipelines.storage import Store
from pipelines.words import skips_a_number
from support.commands import nightfuse
from support.images import defocused, encoded, read_rows
from support.nights import in_this_process
from support.rasters import write_raster
from support.views import counts, moved, noisy, pan_and_bands, thermal, visible

HEALTH = ["doubts", "offset_px", "valid_fraction", "pixel_hashes"]


class Archive:
    def __init__(self, folder):
        self.input, self.output = Store.at(str(folder / "in")), folder / "out"

    def add(self, name, infrared=None, seen=None):
        """By default, a sound pair with noise of its own."""
        camera, _, frame = name.rpartition("/")
        seed = list(name.encode())
        infrared = noisy(thermal(), seed=seed) if infrared is None else infrared
        seen = noisy(visible()[..., 1], seed=seed) if seen is None else seen
        for folder, image in (("ir", infrared), ("vis", seen)):
            key = f"{camera}/{folder}/{frame}.png".lstrip("/")
            self.input.publish(key, encoded(image, compress_level=0))

    def run(self, **options):
        options = {"method": "average", "metrics": "none"} | options
        with in_this_process():
            self.summary = fuse_archive(self.input.url, self.output, **options)
        return {row["scene"]: row["doubts"] for row in self.rows() if row["doubts"] != []}

    def rows(self):
        return read_rows(str(self.output))

    def forget_checks(self):
        """As an earlier release left it."""
        for file in (self.output / "metrics.parquet", *self.output.glob("history/*/*.parquet")):
            stored, notes = open_parquet(file.read_bytes(), file.name)
            at = stored.schema_arrow.names.index("revision")
            first = pa.array([1] * stored.metadata.num_rows, pa.int32())
            file.write_bytes(
                to_parquet(
                    stored.read().set_column(at, "revision", first).drop_columns(HEALTH), notes
                )
            )


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


def test_rows_say_what_is_wrong_and_stay_ok(archive):
    archive.add("blank", np.zeros_like(thermal()))
    archive.add("shifted", moved(thermal(), 10))
    archive.add("sound")
    assert archive.run(register="none") == {"blank": ["blank-source"], "shifted": ["misaligned"]}
    assert archive.summary.status == "ok"
    assert [row["offset_px"] for row in archive.rows()] == pytest.approx([None, 10, 0], abs=0.7)
    assert [row["valid_fraction"] for row in archive.rows()] == [1, 1, 1]


def test_a_drifted_camera_is_clipped_until_its_range_follows(archive):
    archive.add("gate/1", counts(thermal(seed=1)))
    assert archive.run(camera="{camera}/*") == {}
    archive.add("gate/2", counts(thermal(seed=2), above=500))
    assert archive.run(camera="{camera}/*", calibration="fixed") == {"gate/2": ["clipped"]}
    assert "gate/2" not in archive.run(camera="{camera}/*", refresh_cameras=True)


def test_a_cameras_repeated_picture_is_frozen_also_a_night_later(archive):
    def with_clock(second):
        return cv2.putText(thermal(), f"22:00:{second}", (5, 25), 0, 0.6, 255)

    archive.add("gate/8")
    archive.add("gate/9", with_clock(9))
    archive.add("gate/10", with_clock(10))
    archive.add("yard/11", with_clock(11))
    assert archive.run(camera="{camera}/*") == {"gate/10": ["frozen"]}
    archive.add("gate/11", with_clock(11))
    archive.add("gate/12")
    frozen = {"gate/10": ["frozen"], "gate/11": ["frozen"]}
    assert archive.run(camera="{camera}/*") == frozen
    assert archive.summary.fused == 2
    (archive.output / "metrics.parquet").unlink()
    assert archive.run(camera="{camera}/*") == frozen


def test_old_rows_are_checked_and_keep_their_images(archive):
    archive.add("gate/1", thermal())
    archive.add("gate/2", thermal())
    archive.add("gate/3", moved(thermal(), 10))
    expected = archive.run(camera="*", register="none")
    before = archive.rows()
    archive.forget_checks()
    assert archive.run(camera="*", register="none") == expected
    assert expected == {"gate/2": ["frozen"], "gate/3": ["misaligned"]}
    assert (archive.summary.fused, archive.summary.stale) == (0, {"to be looked at": 3})
    assert [row | {"run": ""} for row in archive.rows()[:3]] == [r | {"run": ""} for r in before]
    archive.run(camera="*", register="none")
    assert archive.summary.current == 3


def test_another_tools_results_are_checked(archive, tmp_path):
    archive.add("a", seen=visible())
    Store.at(str(tmp_path / "theirs")).publish("a.png", encoded(visible()))
    with in_this_process():
        score_archive(archive.input.url, tmp_path / "theirs", archive.output, metrics="none")
    assert pq.read_table(archive.output / "metrics.parquet")["doubts"].to_pylist() == [
        ["no-detail"]
    ]


@pytest.mark.parametrize(
    ("motion", "calibrate", "offset"),
    [({"down": 3}, False, 3), ({"down": 3, "right": -4}, True, 0), ({"degrees": 2}, True, 4.7)],
    ids=["a shift", "a shift that is corrected", "a turn, which is not"],
)
def test_the_offset_is_what_the_method_leaves_in_any_tiles(
    archive, tmp_path, motion, calibrate, offset
):
    pan, bands = pan_and_bands()
    pan = moved(pan, **motion)
    pan[:, :104] = 0
    write_raster(tmp_path / "in/pan/a.tif", pan, 1, nodata=0)
    write_raster(tmp_path / "in/ms/a.tif", bands, 4, nodata=0)
    options = {"task": "pansharpen", "method": "gram-schmidt", "set": {"calibrate": calibrate}}
    for tile in (None, 160):
        doubts = archive.run(**options, tile=tile, force=True)
        [row] = archive.rows()
        assert (doubts, row["valid_fraction"]) == ({"a": ["misaligned"]} if offset else {}, 0.75)
        assert row["offset_px"] == pytest.approx(offset, abs=0.7)


def test_a_stack_with_a_gap_in_its_numbers_is_incomplete_unless_it_is_meant(archive):
    for number, frame in enumerate(defocused(visible()[..., 1], 5), 1):
        archive.input.publish(f"chip/f{number}.png", encoded(frame, compress_level=0))
    assert archive.run(task="multi-focus", exclude="f3.png") == {}
    archive.input.delete("chip/f3.png")
    assert archive.run(task="multi-focus", force=True) == {"chip/f": ["incomplete"]}


@pytest.mark.parametrize("numbers", [(1, 2, 3), (1, 2, 4, 8), (0, 5, 10), (7, 9), (9, 10, 11)])
def test_other_ways_of_counting_are_no_gaps(numbers):
    assert not skips_a_number(f"2026/f{number}.jp2" for number in numbers)


def test_scene_prints_each_doubt_with_its_cure(archive, tmp_path):
    archive.add("a", moved(thermal(), 10))
    files = (tmp_path / "in" / role / "a.png" for role in ("ir", "vis"))
    result = nightfuse(
        "scene",
        *files,
        "-o",
        tmp_path / "a.png",
        "--method=average",
        "--metrics=none",
        "--register=none",
    )
    assert result.returncode == 0
    assert result.stderr.startswith("doubt: misaligned: the sources do not line up (by 10.")
    assert "for a thermal pair, click matching points" in result.stderr
    assert "for a stack, see that its frames belong together" in result.stderr
