"""Folders and buckets behind one small interface, with versions and atomic writes."""

from pipelines.storage.file import File, names_of, signature_of, stat
from pipelines.storage.local import LocalStore, is_partial
from pipelines.storage.reader import RangeReader
from pipelines.storage.s3 import S3Store
from pipelines.storage.server import ServerStore
from pipelines.storage.spliced import Read, Span, Spliced
from pipelines.storage.store import DEAD_LINK, LOCAL_VERSION, PASSED_OVER, REPEATED, Store, Stored
from pipelines.storage.web import WebStore

__all__ = [
    "DEAD_LINK",
    "LOCAL_VERSION",
    "PASSED_OVER",
    "REPEATED",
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
    "WebStore",
    "is_partial",
    "names_of",
    "signature_of",
    "stat",
]
