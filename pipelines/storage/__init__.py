"""Folders and buckets behind one small interface, with versions and atomic writes."""

from pipelines.storage.local import LocalStore, is_partial
from pipelines.storage.reader import RangeReader
from pipelines.storage.store import Store, Stored

__all__ = ["LocalStore", "RangeReader", "Store", "Stored", "is_partial"]
