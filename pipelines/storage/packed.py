"""Files inside tar and zip files, read in place. Their keys look like `product.tar!/B4.TIF`."""

import io
import posixpath
import re
import struct
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple, Self

from isal.igzip import IGzipFile

from fusion.errors import InputError
from pipelines.errors import MissingError, blaming
from pipelines.storage.local import LocalStore
from pipelines.storage.reader import RangedFile, RangeReader
from pipelines.storage.spool import BLOCK_BYTES, Blocks, Spool, on_scratch
from pipelines.storage.store import Store, Stored

_GZIPPED = (".tar.gz", ".tgz")
PACK_SUFFIXES = (".tar", ".zip", *_GZIPPED)
INSIDE = "!/"
MAX_MEMBERS = 10_000
MAX_SWELLING = 100
_HARMLESS_BYTES = 256 * 2**20  # A small pack may swell to this, by any factor.
_MOST_DIRECTORY_BYTES = 2048 * MAX_MEMBERS
_INSIDE = re.compile("|".join(f"(?<={re.escape(end)})!/" for end in PACK_SUFFIXES), re.IGNORECASE)
_ZIP_HEADER = struct.Struct("<26xHH")  # The lengths of the name and the extra field that follow.
_LANES, _DIRECTORIES_KEPT = 16, 64
_TOO_MANY = f"it has over the limit of {MAX_MEMBERS:,} members: unpack it"
_SWELLS = f"it swells over the limit of {MAX_SWELLING} times its size"

_directories: dict[tuple[str, str], dict[str, Any]] = {}


def pack_of(key: str) -> str:
    """The tar or zip file that `key` lies in, or else `key` itself."""
    return _INSIDE.split(key, 1)[0] if INSIDE in key else key


def members_of(
    pack: Store, stored: Stored, inflated: Any = None
) -> dict[str, tarfile.TarInfo | zipfile.ZipInfo]:
    """The plain files in a tar or zip file, by name. Links are never followed.

    A gzipped tar is read to its end for that, unless it is given `inflated`.
    """
    if (members := _directories.get((pack.url, stored.version))) is None:
        with _opened(pack, stored.version) as file:
            whole = inflated or (IGzipFile(fileobj=file) if _is_gzipped(pack) else file)
            list_members = _zip_members if pack.url.lower().endswith(".zip") else _tar_members
            members = list_members(_Limited(whole, _MOST_DIRECTORY_BYTES), _most_bytes(stored))
        if len(_directories) >= _DIRECTORIES_KEPT:
            _directories.clear()
        _directories[pack.url, stored.version] = members
    return members


def size_of(member: tarfile.TarInfo | zipfile.ZipInfo) -> int:
    return member.size if isinstance(member, tarfile.TarInfo) else member.file_size


class Packed(NamedTuple):
    """A member of a pack. Its version is the pack's."""

    pack: Store
    name: str

    @classmethod
    def at(cls, store: Store, key: str) -> Self | None:
        location = store.locate(key)
        url, *name = _INSIDE.split(location, 1) if INSIDE in location else [location]
        return cls(replace(store, url=url), name[0]) if name else None

    def __str__(self) -> str:
        return f"{self.pack.url}{INSIDE}{self.name}"

    def stat(self) -> Stored:
        version, member = self._member(None)
        return Stored(version, size_of(member))

    def read(self, version: str | None) -> bytes:
        version, member = self._member(version)
        data = self._ranges(version, member)(0, size_of(member))
        if isinstance(member, zipfile.ZipInfo) and zlib.crc32(data) != member.CRC:
            with blaming(str(self)):
                raise InputError("its checksum is wrong")
        return data

    def open(self, version: str | None) -> RangeReader:
        version, member = self._member(version)
        file: Any = RangedFile(self._ranges(version, member), size_of(member))
        return RangeReader(file, nullcontext)

    def _member(self, version: str | None) -> tuple[str, Any]:
        if (members := _directories.get((self.pack.url, version or ""))) is None:
            stored = self.pack.stat()
            version = version or stored.version
            # The processes of a node then inflate it once between them.
            inflated = _is_gzipped(self.pack) and RangedFile(self._whole(version), sys.maxsize)
            members = members_of(self.pack, Stored(version, stored.size), inflated)
        if self.name not in members:
            raise MissingError(f"cannot read {self}: it does not exist")
        return str(version), members[self.name]

    def _ranges(self, version: str, member: Any) -> Callable[[int, int], bytes]:
        """What reads from one place in the member up to another."""
        if _is_gzipped(self.pack):
            whole, at = self._whole(version), member.offset_data
            return lambda start, stop: whole(at + start, at + stop)
        if getattr(member, "compress_type", zipfile.ZIP_STORED) != zipfile.ZIP_STORED:
            return self._spooled(version, partial(self._inflate, version, member), lanes=1)
        first, size = self._start(version, member), size_of(member)

        def read(start: int, stop: int) -> bytes:
            with _opened(self.pack, version) as file:
                file.seek(first + start)
                if len(data := file.read(stop - start)) < stop - start:
                    raise InputError("the file is truncated")
            return data

        def fetch(number: int) -> Blocks:
            return [(number, read(number * BLOCK_BYTES, min((number + 1) * BLOCK_BYTES, size)))]

        return read if isinstance(self.pack, LocalStore) else self._spooled(version, fetch, _LANES)

    def _start(self, version: str, member: Any) -> int:
        if isinstance(member, tarfile.TarInfo):
            return member.offset_data
        with _opened(self.pack, version) as file:
            file.seek(member.header_offset)
            lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
        return member.header_offset + _ZIP_HEADER.size + sum(lengths)

    def _inflate(self, version: str, member: zipfile.ZipInfo, number: int) -> Blocks:
        """Deflated data can be read only from its start. A header needs just the first block."""
        with _opened(self.pack, version) as file, zipfile.ZipFile(file).open(member) as stream:
            blocks = zip(count(), iter(partial(stream.read, BLOCK_BYTES), b""))
            yield from islice(blocks, None if number else 1)
            if stream.tell() < min(member.file_size, (number + 1) * BLOCK_BYTES):
                raise InputError(f"{self.name} is shorter than its header says")

    def _whole(self, version: str) -> Callable[[int, int], bytes]:
        """What reads a gzipped tar as if it were plain."""

        def inflate(number: int) -> Blocks:
            most_blocks = _most_bytes(self.pack.stat()) // BLOCK_BYTES
            with _opened(self.pack, version) as file, IGzipFile(fileobj=file) as stream:
                first, last = stream.read(BLOCK_BYTES), 0
                for last, block in enumerate(iter(partial(stream.read, BLOCK_BYTES), b""), 1):
                    if last > most_blocks:
                        raise InputError(_SWELLS)
                    yield last, block
                if number > last:
                    raise InputError("the file is truncated")
            yield 0, first  # Only once the checksum at the end has been found right.

        read = self._replace(name="")._spooled(version, inflate, lanes=1)
        read(0, 1)
        return read

    def _spooled(
        self, version: str, fetch: Callable[[int], Blocks], lanes: int
    ) -> Callable[[int, int], bytes]:
        with on_scratch(self):
            spool = Spool(f"{self} {version}")

        def read(start: int, stop: int) -> bytes:
            with on_scratch(self):
                return spool.read(start, stop, fetch, lanes)

        return read


class _Limited(io.RawIOBase):
    """A pack's bytes, with failures raised at once, and no more of them than `limit`."""

    def __init__(self, file: Any, limit: float = float("inf")) -> None:
        self._file, self._left = file, limit

    def read(self, size: int | None = -1) -> bytes:
        self._left -= max(size or 0, 0)
        if self._left < 0:
            raise InputError(_TOO_MANY)
        data = self._file.read(size)
        if failure := getattr(self._file, "failure", None):
            raise failure
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True


@contextmanager
def _opened(pack: Store, version: str) -> Iterator[Any]:
    with blaming(pack.url), pack.open_exactly("", version) as file:
        yield _Limited(file)


def _is_gzipped(pack: Store) -> bool:
    return pack.url.lower().endswith(_GZIPPED)


def _most_bytes(pack: Stored) -> int:
    return max(MAX_SWELLING * pack.size, _HARMLESS_BYTES)


def _tar_members(file: Any, most_bytes: int) -> dict[str, Any]:
    entries = []
    for entry in tarfile.TarFile(fileobj=file):
        entries.append(entry)
        if len(entries) > MAX_MEMBERS:
            raise InputError(_TOO_MANY)
        if not entry.issparse() and entry.offset_data + entry.size > most_bytes:
            raise InputError(_SWELLS)  # Before it is inflated, on the way to the next.
    return {_inside(each.name): each for each in entries if each.isreg() and not each.issparse()}


def _zip_members(file: Any, most_bytes: int) -> dict[str, Any]:
    entries = zipfile.ZipFile(file).infolist()
    if len(entries) > MAX_MEMBERS:
        raise InputError(_TOO_MANY)
    if sum(entry.file_size for entry in entries) > most_bytes:
        raise InputError(_SWELLS)
    for entry in entries:
        is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if entry.flag_bits & 1 or not is_plain:
            raise InputError(f"{entry.filename} is encrypted, or not deflated: unpack it")
    return {_inside(entry.filename): entry for entry in entries if not entry.is_dir()}


def _inside(name: str) -> str:
    path = posixpath.normpath(name.replace("\\", "/"))
    if path.startswith(("/", "../")):
        raise InputError(f"its member {name!r} would lie outside it")
    return path
