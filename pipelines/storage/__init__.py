"""Folders and buckets behind one small interface, with versions and atomic writes."""

from pipelines.storage.file import File, names_of, signature_of, stat
from pipelines.storage.local import LocalStore, is_partial
from pipelines.storage.reader import RangeReader
from pipelines.storage.s3 import S3Store
from pipelines.storage.server import ServerStore
from pipelines.storage.spliced import Read, Span, Spliced
from pipelines.storage.store import PASSED_OVER, Store, Stored

__all__ = [
    "PASSED_OVER",
    "File",
    "LocalStore",
    "RangeReader",
    "Read",
    "S3Store",
    "ServerStore",
    "Span",
    "Spliced",
    "Store",
    "Stored",
    "is_partial",
    "names_of",
    "signature_of",
    "stat",
]
