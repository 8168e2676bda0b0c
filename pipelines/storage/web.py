"""Files on a web server, whose URLs may hold a login or a signature."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import fsspec

from fusion.errors import SettingsError
from pipelines.errors import StorageError
from pipelines.storage.store import DEAD_LINK, Store, Stored

_QUESTIONS_AT_ONCE = 16


@dataclass(frozen=True)
class WebStore(Store):
    """Those are kept apart from its `url`, which is shown and recorded."""

    protocols = ("http", "https")
    login: str = field(default="", repr=False)
    """With its `@`."""
    query: str = field(default="", repr=False)
    """With its `?`."""

    @classmethod
    def _at(cls, protocol: str, path: str, options: dict[str, Any]) -> Store:
        host, slash, rest = path.partition("/")
        if not re.fullmatch(r"[^:]*(:\d*)?|\[.*", host.rpartition("@")[2].partition("?")[0]):
            raise SettingsError(f"an {protocol} URL has no host: write a password's / as %2F")
        user, at, host = host.rpartition("@")
        place, mark, query = f"{host}{slash}{rest}".partition("?")
        return cls(f"{protocol}://{place.rstrip('/')}", options, user + at, mark + query)

    @property
    def address(self) -> str:
        return self._with_secrets(self.url)

    def beside(self, location: str) -> Store:
        """A signature is for one file, so it is not passed on."""
        other = Store.at(location)
        if isinstance(other, WebStore) and other.url.split("/")[:3] == self.url.split("/")[:3]:
            return replace(other, options=self.options, login=other.login or self.login)
        return other

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        """An index page tells neither sizes nor versions."""
        keys = [key for key, _ in super()._walk(folder)]
        with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
            yield from zip(keys, pool.map(self._linked, keys), strict=True)

    def any_key(self) -> str | None:
        with self._explaining("list", ""):
            return next((key for key, _ in Store._walk(self, "")), None)

    def _linked(self, key: str) -> Stored:
        try:
            version, size = self._stat(key)
        except FileNotFoundError:
            return DEAD_LINK
        return Stored(version, size or 0)

    def _resolve(self, key: str) -> tuple[fsspec.AbstractFileSystem, str]:
        return self.filesystem(), self._with_secrets(self.locate(key))

    def _with_secrets(self, url: str) -> str:
        return url.replace("://", f"://{self.login}", 1) + self.query

    @contextmanager
    def _explaining(self, verb: str, key: str) -> Iterator[None]:
        try:
            with super()._explaining(verb, key):
                yield
        except StorageError as error:
            raise error from None  # A traceback would show the client's error, with the whole URL.
