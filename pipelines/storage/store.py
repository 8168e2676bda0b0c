"""What every store does, in terms that any fsspec filesystem can meet."""

import errno
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import fsspec

from fusion._support.urls import without_secrets
from fusion.errors import SettingsError
from pipelines.errors import (
    ChangedError,
    FullError,
    LongNameError,
    MissingError,
    StorageError,
    first_line,
    is_full,
)
from pipelines.storage.reader import RangeReader
from pipelines.storage.spliced import Spliced

_SMALL_BLOCKS, _LARGE_BLOCKS = (2**18, 32), (2**20, 16)  # Bytes, and how many are kept.
_READ_AHEAD_BYTES = 1024
_LARGE_FILE_BYTES = 64 * 2**20
_ONE_REQUEST_BYTES = 32 * 2**20
_DELETES_AT_ONCE = 8
_MAKING_ROOM = "delete old files of runs/ or all of staging/ by hand, and then --prune can run"
PASSED_OVER = -1
"""The size of an entry that a listing could not follow. Its version says why."""
REPEATED = "it is a folder that was read already, as"
"""How that begins where nothing is missed."""
LOCAL_VERSION = r"^\d+-(?P<time>\d{18,19})\b"
"""That of a file in a folder: its size, and when it was written, in nanoseconds."""
_EXTRAS = {"gs": "gcs", "gcs": "gcs", "sftp": "sftp", "ssh": "sftp"}
_EXTRAS |= dict.fromkeys(("abfs", "abfss", "az"), "azure")
_VERSION_FIELDS = ("ETag", "etag", "generation")
_TIME_FIELDS = ("mtime", "LastModified", "last_modified", "updated", "created")


class Stored(NamedTuple):
    """What a listing tells of a file."""

    version: str
    """Changes whenever the file does: its ETag, or else its size and time."""
    size: int

    @property
    def written(self) -> float:
        """In seconds since 1970. Zero where the version does not tell."""
        return int(found["time"]) / 1e9 if (found := re.match(LOCAL_VERSION, self.version)) else 0


DEAD_LINK = Stored("it is a link that leads nowhere", 0)
"""It is listed as a file, so that a scene that has it fails by name."""


@dataclass(frozen=True)
class Store:
    """The files under one location, by keys relative to it. It pickles, options and all.

    Where a `version` is given and the file has another, `ChangedError` is raised.
    """

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    allowed: tuple["Store", ...] = field(default=(), repr=False, compare=False, kw_only=True)
    """Other places whose files may be read as its own. Their keys are their locations."""
    protocols: ClassVar[tuple[str | None, ...]] = ()
    """Those that a subclass serves better."""

    @staticmethod
    def at(location: str | Path, options: Mapping[str, Any] | None = None) -> "Store":
        protocol, path = fsspec.core.split_protocol(str(location))
        kind = next((kind for kind in Store.__subclasses__() if protocol in kind.protocols), Store)
        return kind._at(protocol, path, dict(options or {}))

    @classmethod
    def _at(cls, protocol: str, path: str, options: dict[str, Any]) -> "Store":
        if without_secrets(url := f"{protocol}://{path.rstrip('/')}") != url:
            raise SettingsError(
                f"the URL {url} was given with a password or a signature, which belongs under "
                "[storage] in the config file"
            )
        return cls(url, options)

    @property
    def address(self) -> str:
        """What `at` takes to reach it. It may hold a secret, so only `url` is shown or stored."""
        return self.url

    def locate(self, key: str) -> str:
        holder, key = self.holder_of(key) if self.allowed else (self, key)
        return f"{holder.url}/{key}" if key else holder.url

    def holder_of(self, key: str) -> tuple["Store", str]:
        """The narrowest of the `allowed` that has it, or else this one; and its key there."""
        if holders := [each for each in self.allowed if f"{key}/".startswith(f"{each.url}/")]:
            holder = max(holders, key=lambda each: len(each.url))
            return holder, key[len(holder.url) + 1 :]
        return self, key

    def reaching(self, location: str) -> "Store":
        """As `beside`, with the options of whichever of the `allowed` has it."""
        return self.holder_of(Store.at(location).url)[0].beside(location)

    def contains(self, other: "Store") -> bool:
        """A client may have several protocols, as `s3` and `s3a`."""
        own, theirs = (fsspec.core.split_protocol(each.url)[1] for each in (self, other))
        is_below = f"{theirs}/".startswith(f"{own.rstrip('/')}/")
        return is_below and (self._client(), self.endpoint) == (other._client(), other.endpoint)

    @property
    def endpoint(self) -> str:
        """The server, where the URL does not name it."""
        options = self.options.get("client_kwargs", {}) | dict(self.options)
        return (options.get("endpoint_url") or "").rstrip("/")

    def beside(self, location: str) -> "Store":
        """Another location, reached with this one's options if it is on the same server."""
        other = Store.at(location)
        same_protocol = other.url.partition("://")[0] == self.url.partition("://")[0]
        is_same = same_protocol and other._address_options() == self._address_options()
        return replace(self, url=other.url) if is_same else other

    def list(self, folder: str = "") -> dict[str, Stored]:
        """Every file at any depth. A location that is not there yet has none."""
        return dict(self.walk(folder))

    def walk(self, folder: str = "") -> Iterator[tuple[str, Stored]]:
        with self._explaining("list", folder):
            yield from self._walk(folder)

    def any_key(self) -> str | None:
        """That of some file, found without listing them all where the store allows."""
        with self._explaining("list", ""):
            return next((key for key, stored in self._walk("") if stored.size > 0), None)

    def stat(self, key: str = "") -> Stored:
        with self._explaining("see", key):
            return self._stat(key)

    def is_folder(self, key: str) -> bool:
        """Even an empty one. A bucket has none."""
        return False

    def idle_seconds(self, key: str) -> float:
        """For how long nothing has been written to a file, at least. Only folders tell."""
        return 0

    def trouble_with(self, key: str) -> StorageError | None:
        """Why a file cannot be seen from here, if it cannot."""
        holder, key = self.holder_of(key)
        try:
            holder.stat(key)
        except StorageError as error:
            return error
        return None

    def fetch(self, key: str) -> tuple[bytes, str]:
        """A file's content, and the version that it is of."""
        with self._explaining("read", key):
            return self._fetch(key)

    def read(self, key: str = "", version: str | None = None) -> bytes:
        data, found = self.fetch(key)
        self._require(key, found, version)
        return data

    def read_at_most(self, limit: int) -> bytes:
        """The file at this location. A larger one is refused before any of it is read."""
        if (size := self.stat().size) > limit:
            raise SettingsError(f"{self.url}: {size:,} bytes are over the limit of {limit:,}")
        return self.read()

    def read_range(self, key: str, start: int, length: int) -> bytes:
        """Fewer bytes where the file ends sooner."""
        with self._explaining("read", key):
            return self._read_range(key, start, length)

    def open(self, key: str, version: str | None = None, size: int = 0) -> RangeReader:
        """A file of which only the parts that are read are fetched: larger ones, if it is large."""
        block, kept = _LARGE_BLOCKS if size > _LARGE_FILE_BYTES else _SMALL_BLOCKS
        cache = {"cache_type": "blockcache", "cache_options": {"maxblocks": kept}}
        return self._open(key, version, block_size=block, **cache)

    def open_exactly(self, key: str, version: str | None) -> RangeReader:
        """As `open`, where each read fetches what it asks for and little more."""
        return self._open(key, version, block_size=_READ_AHEAD_BYTES, cache_type="readahead")

    def _open(self, key: str, version: str | None, **caching: Any) -> RangeReader:
        with self._explaining("read", key):
            filesystem, path = self._resolve(key)
            # The default reads 50 MiB ahead. s3fs also refuses to mix two versions of an object.
            file = filesystem.open(path, **caching)
            details = getattr(file, "details", None) or filesystem.info(path)
        self._require(key, version_of(details), version)
        return RangeReader(file, lambda: self._explaining("read", key))

    def publish(self, key: str, data: bytes) -> str:
        """Write a file so that it appears whole or not at all, and return its version."""
        with self._explaining("write", key):
            return self._put(key, data)

    def publish_file(self, key: str, file: Path | Spliced) -> str:
        """As `publish`, without holding a large file in memory."""
        with self._explaining("write", key):
            content = Spliced.of_file(file) if isinstance(file, Path) else file
            if content.size > _ONE_REQUEST_BYTES:
                return self._upload(key, content)
            return self._put(key, file.read_bytes() if isinstance(file, Path) else file.read())

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        """Publish only over that version or, given None, only where there is no file."""
        with self._explaining("write", key):
            try:
                return self._swap(key, data, version)
            except FileExistsError:
                raise ChangedError(f"{self.locate(key)} was written by another") from None

    def delete(self, key: str) -> None:
        with self._explaining("delete", key), suppress(FileNotFoundError):
            self._delete(key)

    def delete_all(self, keys: Collection[str]) -> None:
        with ThreadPoolExecutor(_DELETES_AT_ONCE) as pool:
            for _ in pool.map(self.delete, keys):
                pass

    def abort_uploads(self, folder: str) -> None:
        """Drop the parts of uploads that were never finished, where a listing hides them."""

    def filesystem(self) -> fsspec.AbstractFileSystem:
        # A cached listing would hide what other writers did.
        options = self._address_options() | dict(self.options)
        return self._client()(use_listings_cache=False, **options)

    def _client(self) -> Any:
        protocol = fsspec.core.split_protocol(self.url)[0] or "file"
        try:
            return fsspec.get_filesystem_class(protocol)
        except (ImportError, ValueError) as error:
            extra = _EXTRAS.get(protocol)
            cure = f"pip install 'nightfuse[{extra}]' on every node" if extra else first_line(error)
            raise StorageError(f"{protocol}:// cannot be opened: {cure}") from error

    def _address_options(self) -> dict[str, Any]:
        """The host, port, user or account in the URL, which its path leaves out."""
        protocol, path = fsspec.core.split_protocol(self.url)
        return self._client()._get_kwargs_from_urls(f"{protocol}://{path.partition('/')[0]}/")

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        filesystem, root = self._resolve("")
        prefix = f"{root.rstrip('/')}/"
        for name, details in filesystem.find(prefix + folder, detail=True).items():
            if name.startswith(prefix) and not name.endswith("/"):
                yield name.removeprefix(prefix), Stored(version_of(details), details["size"])

    def _stat(self, key: str) -> Stored:
        filesystem, path = self._resolve(key)
        details = filesystem.info(path)
        return Stored(version_of(details), details["size"])

    def _fetch(self, key: str) -> tuple[bytes, str]:
        filesystem, path = self._resolve(key)
        return filesystem.cat_file(path), self._stat(key).version

    def _put(self, key: str, data: bytes) -> str:
        filesystem, path = self._resolve(key)
        filesystem.pipe_file(path, data)
        return self._stat(key).version

    def _read_range(self, key: str, start: int, length: int) -> bytes:
        filesystem, path = self._resolve(key)
        return filesystem.cat_file(path, start=start, end=start + length)

    def _upload(self, key: str, file: Spliced) -> str:
        """Through a copy, since fsspec publishes what was written even after an error."""
        filesystem, path = self._resolve(key)
        with tempfile.NamedTemporaryFile() as copy:
            copy.writelines(file.chunks())
            copy.flush()
            filesystem.put_file(copy.name, path)
        return self._stat(key).version

    def _swap(self, key: str, data: bytes, version: str | None) -> str:
        """fsspec has no conditional replacement, so another writer may slip in here."""
        filesystem, path = self._resolve(key)
        if (self._stat(key).version if filesystem.exists(path) else None) != version:
            raise FileExistsError
        return self._put(key, data)

    def _delete(self, key: str) -> None:
        filesystem, path = self._resolve(key)
        filesystem.rm_file(path)

    def _resolve(self, key: str) -> tuple[fsspec.AbstractFileSystem, str]:
        """A key is no part of the URL: a `?` in it starts no query."""
        filesystem = self.filesystem()
        root = filesystem._strip_protocol(self.url)
        return filesystem, f"{root.rstrip('/')}/{key}" if key else root

    def _require(self, key: str, found: str, version: str | None) -> None:
        if version not in (None, found):
            raise ChangedError(f"{self.locate(key)} changed while it was being read")

    @contextmanager
    def _explaining(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except Exception as error:  # Each client has its own, with no common root.
            below = verb == "list" and getattr(error, "filename", None)  # A folder further down.
            failure = f"cannot {verb} {below or self.locate(key)}"
            if isinstance(error, FileNotFoundError) and "bucket does not" not in str(error):
                raise MissingError(f"{failure}: it does not exist") from error
            if is_full(error):
                raise FullError(f"{failure}: {first_line(error)}; {_MAKING_ROOM}") from error
            if getattr(error, "errno", None) == errno.ENAMETOOLONG:
                raise LongNameError(f"{failure}: the name is too long; shorten it") from error
            raise StorageError(f"{failure}: {first_line(error)}") from error


def version_of(details: Mapping[str, Any]) -> str:
    for name in _VERSION_FIELDS:
        if details.get(name):
            return str(details[name]).strip('"')
    time = next((details[name] for name in _TIME_FIELDS if name in details), "")
    return f"{details['size']}-{time}"
