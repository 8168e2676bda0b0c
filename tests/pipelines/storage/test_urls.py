"""Locations whose URL names a host, a user or an account."""

import sys

import fsspec
import pyarrow.fs
import pytest

from fusion import SettingsError
from pipelines import StorageError, fuse_archive
from pipelines.storage import Store
from support.images import read_image, write_pairs
from support.sftp import PASSWORD, sftp_server

LOGIN = {"password": PASSWORD, "look_for_keys": False, "allow_agent": False}


@pytest.fixture
def sftp(tmp_path):
    with sftp_server(tmp_path) as url:
        yield url


def test_an_archive_is_fused_from_and_to_sftp(sftp, tmp_path):
    write_pairs(tmp_path / "in", ["a", "b?c"])
    options = {"method": "average", "storage": {"input": LOGIN, "output": LOGIN}}
    first, second = (fuse_archive(f"{sftp}/in", f"{sftp}/new/out", **options) for _ in range(2))
    assert (first.fused, first.failures, first.warnings, second.current) == (2, [], [], 2)
    fuse_archive(tmp_path / "in", tmp_path / "here", method="average")
    there, here = (read_image(tmp_path / f"{o}/fused/average/b?c.png") for o in ("new/out", "here"))
    assert (there == here).all()


def test_a_part_of_a_file_is_read_over_sftp(sftp, tmp_path):
    (tmp_path / "file").write_bytes(b"0123456789")
    with Store.at(sftp, LOGIN).open("file") as file:
        assert (file.seek(-4, 2), file.read(2), file.tell()) == (6, b"67", 8)


def test_a_failed_write_over_sftp_leaves_the_old_file_and_nothing_else(sftp, tmp_path, monkeypatch):
    def break_off(self, path, data):
        with self.open(path, "wb") as file:
            file.write(data[:1])
        raise OSError("the connection broke")

    store = Store.at(f"{sftp}/out", LOGIN)
    store.publish("a.png", b"old")
    monkeypatch.setattr(type(store.filesystem()), "pipe_file", break_off)
    with pytest.raises(StorageError, match="the connection broke"):
        store.publish("a.png", b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.glob("out/*")] == [
        ("a.png", b"old")
    ]


def test_a_folder_that_may_not_be_listed_is_not_taken_for_empty(sftp, tmp_path):
    write_pairs(tmp_path / "in/locked")
    with pytest.raises(StorageError, match="Permission denied"):
        Store.at(f"{sftp}/in", LOGIN).list()


def test_hdfs_is_reached_at_the_host_port_and_user_of_its_url(tmp_path, monkeypatch):
    reached = []

    def connect(host, port, user, **_):
        reached.append((host, port, user))
        return pyarrow.fs.LocalFileSystem()

    monkeypatch.setattr(pyarrow.fs, "HadoopFileSystem", connect)
    store = Store.at(f"hdfs://keeper@names.invalid:9000{tmp_path}")
    version = store.publish("deep/a.png", b"one")
    assert store.list() == {"deep/a.png": (version, 3)}
    assert (tmp_path / "deep/a.png").read_bytes() == b"one"
    assert set(reached) == {("names.invalid", 9000, "keeper")}


def test_a_login_is_not_sent_to_another_host():
    store = Store.at("sftp://me@one.invalid/in", LOGIN)
    assert store.beside("sftp://me@one.invalid/list.csv").options == LOGIN
    assert store.beside("sftp://me@two.invalid/list.csv").options == {}


def test_a_password_in_a_url_is_refused_and_not_repeated():
    with pytest.raises(SettingsError, match="invalid/in was given with a password") as refusal:
        Store.at("sftp://me:swordfish@one.invalid/in")
    assert "swordfish" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "library", "extra"),
    [("gs://b/in", "gcsfs", "gcs"), ("abfs://c@a.dfs.core.windows.net/in", "adlfs", "azure")],
)
def test_a_missing_library_is_named_by_its_extra(monkeypatch, url, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    assert url.partition(":")[0] not in fsspec.registry
    with pytest.raises(StorageError, match=rf"pip install 'nightfuse\[{extra}\]'"):
        Store.at(url).list()
