"""Scenes that fan out as tiles, and that are read a window at a time."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

import fusion
from fusion.quality import scoring
from pipelines import StorageError, formats, fuse_archive
from pipelines.formats import open_picture
from pipelines.formats.picture import Reading
from pipelines.fuse.worker import SceneWorker
from pipelines.storage import File, Store
from support.images import read_rows, texture
from support.rasters import landscape, write_raster


@pytest.fixture
def archive(tmp_path):
    pan, bands = landscape()
    bands[:10] = 0
    write_raster(tmp_path / "in/pan/a.tif", pan, 15)
    write_raster(tmp_path / "in/ms/a.tif", bands, nodata=0)
    return tmp_path / "in"


def sharpen(archive, output, **options):
    summary = fuse_archive(archive, output, task="pansharpen", **options)
    [row] = read_rows(output)
    assert (summary.fused, row["error"]) == (1, None)
    with rasterio.MemoryFile(Store.at(output).read(row["output"])) as file, file.open() as raster:
        return raster.read().astype(int), row


def test_tiles_across_the_cluster_give_the_whole_scenes_pixels(archive, tmp_path, place, connected):
    whole, whole_row = sharpen(archive, tmp_path / "whole")
    tiled, row = sharpen(archive, f"{place}/out", tile=48)
    assert np.abs(whole - tiled).max() <= 1
    assert row["fingerprint"] == whole_row["fingerprint"]
    for metric in ("detail", "ergas", "sam"):
        assert row[metric] == pytest.approx(whole_row[metric], rel=1e-3)
    assert not any(key.startswith("staging") for key in Store.at(f"{place}/out").list())
    assert_array_equal(sharpen(archive, tmp_path / "one", tile=48, workers=1)[0], tiled)


def test_workers_score_their_tiles_and_the_last_step_fuses_and_scores_nothing(
    tmp_path, monkeypatch
):
    pan, bands = landscape(600)
    write_raster(tmp_path / "in/pan/a.tif", pan, 15)
    write_raster(tmp_path / "in/ms/a.tif", bands)
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "square_sums", None)
        fused, row = sharpen(tmp_path / "in", tmp_path / "out", tile=512, metrics="detail,hqnr")
    expected = fusion.score(
        [pan, bands], fused.transpose(1, 2, 0), "detail,hqnr", task="pansharpen"
    )
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_a_killed_run_keeps_its_finished_tiles(archive, tmp_path, monkeypatch):
    expected, _ = sharpen(archive, tmp_path / "calm", tile=48)
    stage, staged = SceneWorker.stage, []

    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SceneWorker, "stage", lambda *given: staged.append(0) or stage(*given))
    with monkeypatch.context() as patch:
        patch.setattr(SceneWorker, "assemble", killed)
        with pytest.raises(KeyboardInterrupt):
            sharpen(archive, tmp_path / "out", tile=48)
    assert len(staged) == 9
    for tile in sorted(Path(tmp_path / "out/staging").glob("*/*"))[:4]:
        tile.unlink()
    assert_array_equal(sharpen(archive, tmp_path / "out", tile=48)[0], expected)
    assert len(staged) == 9 + 4


@pytest.fixture
def remote_raster(bucket, tmp_path, monkeypatch):
    """8 MiB in S3, opened as a large file would be."""
    monkeypatch.setattr(formats, "_MOST_BYTES_FETCHED_WHOLE", 0)
    pixels = np.random.default_rng(0).integers(0, 60_000, (2048, 2048), np.uint16)
    file, store = write_raster(tmp_path / "big.tif", pixels, tiled=True), Store.at(bucket)
    store.publish_file("big.tif", file)
    picture = open_picture(File.at(store, "big.tif"), Reading(most_values_held=0))
    return store, picture.pages[0], pixels


@pytest.fixture
def fetched(monkeypatch):
    """The size of each range that is read from S3."""
    import s3fs.core

    fetch, sizes = s3fs.core._fetch_range, []

    def counting(*arguments, **options):
        sizes.append(len(data := fetch(*arguments, **options)))
        return data

    monkeypatch.setattr(s3fs.core, "_fetch_range", counting)
    return sizes


def test_a_large_file_is_fetched_in_fewer_requests(remote_raster, fetched, monkeypatch):
    store, _, pixels = remote_raster
    monkeypatch.setattr("pipelines.storage.store._LARGE_FILE_BYTES", 2**20)
    picture = open_picture(File.at(store, "big.tif"), Reading(most_values_held=0))
    assert_array_equal(picture.pages[0].read(np.s_[0:2048, 0:2048]).values[..., 0], pixels)
    assert len(fetched) < 16  # In small blocks, it takes more than 32.


def test_only_the_needed_windows_are_fetched(remote_raster, fetched):
    _, source, pixels = remote_raster
    window = np.s_[1000:1100, 600:700]
    assert_array_equal(source.read(window).values[..., 0], pixels[window])
    assert 0 < sum(fetched) <= 2**20


def test_a_source_that_is_replaced_while_it_is_read_is_not_called_damaged(remote_raster):
    store, source, _ = remote_raster
    store.delete("big.tif")
    with pytest.raises(StorageError, match=r"big\.tif"):
        source.read(np.s_[1000:1100, 600:700])


def test_scores_through_scratch_disk_equal_those_in_memory(monkeypatch):
    *sources, fused = (texture(1100, 70, seed) for seed in range(3))
    expected = fusion.score(sources, fused)
    monkeypatch.setattr(scoring, "_MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("fusion.quality.metrics.fidelity._STRIP_ROWS", 64)
    assert fusion.score(sources, fused) == pytest.approx(expected, rel=1e-9)
