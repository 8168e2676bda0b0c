"""Tar and zip files are read in place, within limits."""

import io
import re
import tarfile
import zipfile

import numpy as np
import pytest

from fusion.errors import InputError, SettingsError
from pipelines import fuse_archive
from pipelines.storage import File, LocalStore, Store, packed, spool
from support import products
from support.gateway import gateway
from support.products import LANDSAT, fuse, opened, pack

APRIL = LANDSAT.replace("0301", "0402")


def test_only_the_bands_that_are_needed_are_fetched_from_a_tar_in_a_bucket(
    archive, output, bucket, s3_server, with_report
):
    folder, fetched = products.landsat(archive, side=384), []
    needed = sum(path.stat().st_size for path in folder.glob("*_B[2348].TIF"))
    for band in (1, 6, 7, 9, 11):
        (folder / f"{LANDSAT}_B{band}.TIF").write_bytes(bytes(needed // 2))
    Store.at(bucket).publish(f"{LANDSAT}.tar", pack(folder, ".tar").read_bytes())

    def count(request):
        if request.is_for("GET", ".tar"):
            first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
            fetched.append(last + 1 - first)

    with gateway(s3_server, count) as endpoint:
        storage = {"input": {"endpoint_url": endpoint}}
        fuse(bucket, output, storage=storage, tile=128, method=["gram-schmidt"])
        assert needed <= sum(fetched) <= 1.5 * needed
        fetched.clear()
        fuse(bucket, output, storage=storage, method=["gram-schmidt"])
        assert not fetched


def test_an_idle_night_opens_no_input(archive, output, monkeypatch):
    pack(products.sentinel_2(archive), ".zip", wrapped=True)
    pack(products.sentinel_1(archive), ".zip", wrapped=True)
    (archive / "broken.tar").write_bytes(b"no tar")
    fuse(archive, output, task="sar-optical", method=["average"])
    packed._directories.clear()
    touched = []
    for name in ("_open", "read"):

        def spy(store, *arguments, real=getattr(LocalStore, name), **options):  # noqa: B008
            touched.append(store.url)
            return real(store, *arguments, **options)

        monkeypatch.setattr(LocalStore, name, spy)
    summary = fuse_archive(archive, output, task="sar-optical", method=["average"], metrics=[])
    assert (summary.current, list(summary.unpaired)) == (1, ["broken.tar"])
    assert set(touched) == {str(output)}


def test_a_pack_that_is_cut_short_costs_no_other_scene_and_loses_no_result(archive, output):
    tar = pack(products.landsat(archive, side=32), ".tar")
    pack(products.landsat(archive, APRIL, side=32), ".zip")
    before = fuse(archive, output)
    tar.write_bytes(tar.read_bytes()[:5000])
    summary = fuse_archive(archive, output, task="pansharpen", metrics=[], prune=True)
    assert tar.name in summary.unpaired
    assert fuse(archive, output) == before


def test_an_excluded_pack_keeps_its_result_and_a_removed_one_does_not(archive, output):
    tar = pack(products.landsat(archive, side=32), ".tar")
    pack(products.landsat(archive, APRIL, side=32), ".zip")
    before = fuse(archive, output)
    assert fuse(archive, output, exclude=["*.tar"], prune=True) == before
    tar.unlink()
    assert list(fuse(archive, output, prune=True)) == [f"{APRIL}/{APRIL}"]


def test_a_changed_byte_in_a_zip_fails_its_scene(archive, output):
    file = pack(products.landsat(archive), ".zip")
    data = bytearray(file.read_bytes())
    data[zipfile.ZipFile(file).getinfo(f"{LANDSAT}_B8.TIF").header_offset + 2000] ^= 0xFF
    file.write_bytes(data)
    [failure] = fuse_archive(archive, output, task="pansharpen", metrics=[]).failures
    assert file.name in failure.error


def too_many(path):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as file:
        for number in range(21):
            file.writestr(f"{number}.tif", b"")


def swelling(path):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("pan.tif", bytes(2**21))


def swelling_tar(path):
    Store.at(str(path)).publish("pan.tif", bytes(2**21))
    pack(path, ".tgz")


def escaping(path):
    with tarfile.open(path.with_suffix(".tar"), "w") as file:
        file.addfile(tarfile.TarInfo("../pan.tif"), io.BytesIO())


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (too_many, "members"),
        (swelling, "swells over"),
        (swelling_tar, "swells over"),
        (escaping, "would lie outside"),
    ],
)
def test_a_pack_past_a_limit_is_refused_by_name(archive, output, monkeypatch, make, reason):
    monkeypatch.setattr(packed, "MAX_MEMBERS", 20)
    monkeypatch.setattr(packed, "_HARMLESS_BYTES", 2**20)
    make(archive / "order")
    with pytest.raises(SettingsError, match=rf"order\.\w+: .*{reason}"):
        fuse_archive(archive, output, task="pansharpen")


def test_a_pack_as_the_input_is_refused_with_the_remedy(place, output):
    Store.at(place).publish("order.tar/inner.zip", b"PK")
    with pytest.raises(SettingsError, match="give the folder that holds it"):
        fuse_archive(f"{place}/order.tar/inner.zip", output)
    with pytest.raises(SettingsError, match="found no"):
        fuse_archive(f"{place}/order.tar", output)


def test_links_in_a_tar_are_not_followed(tmp_path, archive, output):
    folder = products.landsat(archive)
    pan = folder / f"{LANDSAT}_B8.TIF"
    pan.symlink_to(pan.rename(tmp_path / "elsewhere.tif"))
    pack(folder, ".tar")
    with pytest.raises(SettingsError, match="found no pansharpen scenes"):
        fuse_archive(archive, output, task="pansharpen")


def test_a_gzipped_tar_is_fused_as_if_unpacked(tmp_path, archive, output):
    (
        pack(products.landsat(archive, side=32), ".tar.gz"),
        products.landsat(tmp_path / "loose", side=32),
    )
    [row], [loose] = (
        fuse(archive, output).values(),
        fuse(tmp_path / "loose", tmp_path / "o").values(),
    )
    assert row["scene"] == loose["scene"]
    assert (opened(output, row).read() == opened(tmp_path / "o", loose).read()).all()
    summary = fuse_archive(archive, output, task="pansharpen", metrics=[])
    assert (summary.current, summary.unpaired, summary.unsupported) == (1, {}, {})


def test_a_gzipped_tar_with_a_wrong_checksum_fails_each_time_it_is_read(archive):
    Store.at(str(archive)).publish("x/a.bin", np.random.default_rng(0).bytes(2**21))
    path = pack(archive / "x", ".tgz")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    for _ in range(2):
        with pytest.raises(InputError, match=r"x\.tgz"):
            File.at(Store.at(str(archive)), "x.tgz!/a.bin").read()


def test_a_pack_in_a_pack_is_listed_with_the_reason(archive, output):
    products.landsat(archive, side=32)
    (
        pack(products.landsat(archive / "order", APRIL, side=32), ".zip"),
        pack(archive / "order", ".zip"),
    )
    [(key, reason)] = fuse_archive(
        archive, output, task="pansharpen", dry_run=True
    ).unpaired.items()
    assert (key, reason.endswith("unpack order.zip")) == (f"order.zip!/{APRIL}.zip", True)


@pytest.mark.parametrize("suffix", [".tar", ".zip", ".tar.gz"])
def test_any_range_of_a_member_reads_as_it_was_packed(tmp_path, place, suffix):
    random, size = np.random.default_rng(0), 2 * spool.BLOCK_BYTES + 77
    Store.at(str(tmp_path)).publish("order/a b/é.bin", data := random.bytes(size))
    Store.at(place).publish(f"x{suffix}", pack(tmp_path / "order", suffix).read_bytes())
    with File.at(Store.at(place), f"x{suffix}!/a b/é.bin").open() as file:
        for start in (size - 5, 0, spool.BLOCK_BYTES - 9, size):
            file.seek(start)
            assert file.read(1000) == data[start : start + 1000]


def test_a_run_leaves_nothing_on_the_scratch_disk(tmp_path, archive, output):
    pack(products.landsat(archive, side=32), ".zip")
    fuse(archive, output)
    assert not list(tmp_path.glob("nightfuse-spool*"))
