"""Folders and buckets behind one small interface, with versions and atomic writes."""

import io
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import fsspec

from pipelines.errors import StorageError, first_line

_S3_PROTOCOLS = ("s3", "s3a")
_BLOCK_BYTES = 256 * 1024
_ONE_REQUEST_BYTES = 32 * 2**20
_VERSION_FIELDS = ("ETag", "etag", "generation")
_TIME_FIELDS = ("mtime", "LastModified", "last_modified", "updated", "created")


class Stored(NamedTuple):
    """What a listing tells of a file."""

    version: str
    """Changes whenever the file does: its ETag, or else its size and time."""
    size: int


@dataclass(frozen=True)
class Store:
    """The files under one location, by keys relative to it. It pickles, options and all."""

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def at(location: str | Path, options: Mapping[str, Any] | None = None) -> "Store":
        protocol, path = fsspec.core.split_protocol(str(location))
        if protocol in (None, "file", "local"):
            return LocalStore(str(Path(path).expanduser().resolve()))
        defaults = _s3_options(options or {}) if protocol in _S3_PROTOCOLS else {}
        return Store(f"{protocol}://{path.rstrip('/')}", {**defaults, **(options or {})})

    def locate(self, key: str) -> str:
        return f"{self.url}/{key}" if key else self.url

    def contains(self, other: "Store") -> bool:
        same_server = self.options.get("endpoint_url") == other.options.get("endpoint_url")
        return same_server and f"{other.url}/".startswith(f"{self.url.rstrip('/')}/")

    def beside(self, location: str) -> "Store":
        """Another location, reached with this one's options if it is of the same protocol."""
        other = Store.at(location)
        same_protocol = other.url.partition("://")[0] == self.url.partition("://")[0]
        return replace(self, url=other.url) if same_protocol else other

    def list(self) -> dict[str, Stored]:
        """Every file at any depth. A location that is not there yet has none."""
        with self._explaining("list", ""):
            filesystem, root = self._open("")
            found = filesystem.find(root, detail=True)
        prefix = f"{root.rstrip('/')}/"
        return {
            name.removeprefix(prefix): Stored(_version_of(details), details["size"])
            for name, details in found.items()
            if name.startswith(prefix) and not name.endswith("/")
        }

    def read(self, key: str = "") -> bytes:
        with self._explaining("read", key):
            filesystem, path = self._open(key)
            return filesystem.cat_file(path)

    def stat(self, key: str = "") -> Stored:
        with self._explaining("see", key):
            filesystem, path = self._open(key)
            details = filesystem.info(path)
        return Stored(_version_of(details), details["size"])

    def open(self, key: str) -> "RangeReader":
        """A file of which only the parts that are read are fetched."""
        with self._explaining("read", key):
            return RangeReader(self._open_file(key), lambda: self._explaining("read", key))

    def publish(self, key: str, data: bytes) -> str:
        """Write a file so that it appears whole or not at all, and return its version."""
        with self._explaining("write", key):
            filesystem, path = self._open(key)
            receipt = filesystem.pipe_file(path, data)
            has_version = isinstance(receipt, Mapping) and "ETag" in receipt
            return _version_of(receipt if has_version else filesystem.info(path))

    def publish_file(self, key: str, file: Path) -> str:
        """As `publish`, without holding a large file in memory."""
        if file.stat().st_size <= _ONE_REQUEST_BYTES:
            return self.publish(key, file.read_bytes())
        with self._explaining("write", key):
            filesystem, path = self._open(key)
            filesystem.put_file(str(file), path)
        return self.stat(key).version

    def delete(self, key: str) -> None:
        with self._explaining("delete", key), suppress(FileNotFoundError):
            filesystem, path = self._open(key)
            filesystem.rm_file(path)

    def delete_folder(self, key: str) -> None:
        with self._explaining("delete", key), suppress(FileNotFoundError):
            filesystem, path = self._open(key)
            for name in filesystem.find(path):  # `rm` would take brackets in the path as a glob.
                filesystem.rm_file(name)

    def filesystem(self) -> fsspec.AbstractFileSystem:
        protocol, _ = fsspec.core.split_protocol(self.url)
        # A cached listing would hide what other writers did.
        return fsspec.filesystem(protocol or "file", use_listings_cache=False, **self.options)

    def _open(self, key: str) -> tuple[fsspec.AbstractFileSystem, str]:
        filesystem = self.filesystem()
        return filesystem, filesystem._strip_protocol(self.locate(key))

    def _open_file(self, key: str) -> IO[bytes]:
        filesystem, path = self._open(key)
        # The default reads 50 MiB ahead. s3fs also refuses to mix two versions of an object.
        return filesystem.open(path, block_size=_BLOCK_BYTES, cache_type="blockcache")

    @contextmanager
    def _explaining(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each client has its own, with no common root.
            missing = isinstance(error, FileNotFoundError) and "bucket" not in str(error)
            cause = "it does not exist" if missing else first_line(error)
            raise StorageError(f"cannot {verb} {self.locate(key)}: {cause}") from error


class RangeReader(io.RawIOBase):
    """A file for decoders, which report a failed read as damage. It remembers the true cause."""

    def __init__(
        self, file: IO[bytes], explaining: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._file, self._explaining = file, explaining
        self.failure: StorageError | None = None

    def read(self, size: int | None = -1) -> bytes:
        try:
            with self._explaining():
                return self._file.read(-1 if size is None else size)
        except StorageError as error:
            self.failure = error
            return b""

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


class LocalStore(Store):
    """fsspec's local files are not written atomically, and linked folders are not listed."""

    def list(self) -> dict[str, Stored]:
        with self._explaining("list", ""):
            root = Path(self.url)
            return dict(_walk(root, "", frozenset())) if root.exists() else {}

    def read(self, key: str = "") -> bytes:
        with self._explaining("read", key):
            return Path(self.locate(key)).read_bytes()

    def publish(self, key: str, data: bytes) -> str:
        return self._publish_stream(key, io.BytesIO(data))

    def publish_file(self, key: str, file: Path) -> str:
        with file.open("rb") as content:
            return self._publish_stream(key, content)

    def delete_folder(self, key: str) -> None:
        shutil.rmtree(self.locate(key), ignore_errors=True)

    def _open_file(self, key: str) -> IO[bytes]:
        return Path(self.locate(key)).open("rb")

    def _publish_stream(self, key: str, content: IO[bytes]) -> str:
        path = Path(self.locate(key))
        partial = path.with_name(f".{secrets.token_hex(8)}.partial")
        with self._explaining("write", key):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                version = _stored(partial.stat()).version
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        return version


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, Stored]]:
    if (real := folder.resolve()) in above:  # A link back up the tree.
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                if entry.name != "lost+found":
                    yield from _walk(Path(entry), f"{prefix}{entry.name}/", above | {real})
            elif entry.is_file() or entry.is_symlink():
                # A broken link is listed too, so that its scene fails by name.
                with suppress(FileNotFoundError):
                    yield prefix + entry.name, _stored(entry.stat(follow_symlinks=entry.is_file()))


def _stored(status: os.stat_result) -> Stored:
    return Stored(f"{status.st_size}-{status.st_mtime_ns}", status.st_size)


def _version_of(details: Mapping[str, Any]) -> str:
    for name in _VERSION_FIELDS:
        if details.get(name):
            return str(details[name]).strip('"')
    time = next((details[name] for name in _TIME_FIELDS if name in details), "")
    return f"{details['size']}-{time}"


def _s3_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The driver's AWS variables as options, since workers do not inherit its environment."""
    options: dict[str, Any] = {
        "max_concurrency": 1,  # Otherwise s3fs asks for each object's size before it reads.
        "config_kwargs": {"retries": {"mode": "standard", "max_attempts": 3}},
    }
    client = given.get("client_kwargs", {})
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_url" not in client:
        options["endpoint_url"] = endpoint
    own_login = {"anon", "key", "username", "profile", "aws_access_key_id"} & {*given, *client}
    if "AWS_ACCESS_KEY_ID" in os.environ and not own_login:
        options["key"] = os.environ["AWS_ACCESS_KEY_ID"]
        options["secret"] = os.environ.get("AWS_SECRET_ACCESS_KEY")
        options["token"] = os.environ.get("AWS_SESSION_TOKEN")
    return options
