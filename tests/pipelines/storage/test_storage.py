import os

import pytest

from pipelines import StorageError
from pipelines.storage import PASSED_OVER, S3Store, Store


@pytest.mark.parametrize("key", ["plain.png", "deep/er/[é] 50%*?.png", "a::b/#1 &.png"])
def test_a_published_file_is_listed_with_its_version(place, key):
    store = Store.at(f"{place}/out [1]")
    assert store.list() == {}
    first = store.publish(key, b"one")
    second = store.publish(key, b"other")
    assert first != second
    assert store.list() == {key: (second, 5)}
    assert store.read(key) == b"other"
    store.delete(key)
    assert store.list() == {}


def test_a_sibling_with_a_longer_name_is_not_listed(place):
    Store.at(f"{place}/night-2").publish("a", b"")
    assert Store.at(f"{place}/night").list() == {}


def test_a_missing_file_is_named(place):
    with pytest.raises(StorageError, match=f"cannot read {place}/gone.png: it does not exist"):
        Store.at(place).read("gone.png")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    store = Store.at(tmp_path)
    store.publish("a.png", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(StorageError, match="No space left"):
        store.publish("a.png", b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.png", b"old")]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    Store.at(tmp_path).publish("disk/1.png", b"x")
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive/ir").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(tmp_path / "archive")
    listing = Store.at(tmp_path / "archive").list()
    assert (list(listing), listing["ir/back"].size) == (["ir/1.png", "ir/back"], PASSED_OVER)


def test_large_folders_of_a_bucket_are_listed_apart_and_each_key_once(bucket, monkeypatch):
    def in_small_pages(store, operation, **query):
        prefixes.add(query["Prefix"])
        return call(store, operation, MaxKeys=3, **query)

    store, call, prefixes = Store.at(bucket), S3Store._call, set()
    keys = [f"a/{day}/{frame}" for day in "12" for frame in range(5)]
    keys += ["a/3.txt", "a/3/x", "a0", "b/é/1", "b/z", "c"]
    for key in keys:
        store.publish(key, b"")
    monkeypatch.setattr(S3Store, "_call", in_small_pages)
    assert sorted(key for key, _ in store._walk("")) == sorted(keys)
    assert {"a/", "a/2/", "b/"} <= prefixes
