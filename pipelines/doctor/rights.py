"""Trying what a run does to its two locations: reading one, and writing to the other."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

from fusion.errors import NightfuseError, SettingsError
from pipelines.cluster.nodes import require_lasting
from pipelines.errors import ChangedError, MissingError, StorageError
from pipelines.storage import Store


def _trial_key() -> str:
    """Named as a half-written file is, so that a run removes it if we are killed."""
    return f".{secrets.token_hex(8)}.partial"


@dataclass(frozen=True)
class Locations:
    input: Store
    output: Store
    marker: str | None = None
    """A file that the driver has put in the output. A node with a folder of its own lacks it."""

    @contextmanager
    def marked(self) -> Iterator[Self]:
        marker = None
        with suppress(NightfuseError):  # `try_output` will meet the same.
            self._require_proper_output()
            self.output.publish(key := _trial_key(), b"")
            marker = key
        try:
            yield replace(self, marker=marker)
        finally:
            with suppress(StorageError):
                self.output.delete_all([marker] if marker else [])

    def try_input(self) -> str:
        with _mended_by("let this machine list and read it"):
            if (key := self.input.any_key()) is None:
                raise SettingsError(f"{self.input.url} has no files: correct the name, or mount it")
            with self.input.open_exactly(key, None) as file:
                file.read(1)
            if file.failure:
                raise file.failure
        return f"{self.input.url} can be listed and read"

    def try_output(self) -> str:
        self._require_proper_output()
        with _mended_by("let this machine list, read, write and delete there"):
            if self.marker and isinstance(self.output.trouble_with(self.marker), MissingError):
                raise SettingsError(
                    f"{self.output.url} is another folder here than on the driver: "
                    "mount a shared one, or use a bucket"
                )
            self._try_writing(_trial_key())
        return f"{self.output.url} can be listed, read, written and locked"

    def _try_writing(self, key: str) -> None:
        version = self.output.swap(key, b"first", None)
        try:
            self.output.any_key()
            self.output.read(key)
            self.output.swap(key, b"the second", version)
            with suppress(ChangedError):
                self.output.swap(key, b"", None)
                raise SettingsError(
                    f"{self.output.url} ignores the conditions of a write, so two runs could both "
                    "take its lease: update its server, or never let runs overlap"
                )
        finally:
            self.output.delete(key)

    def _require_proper_output(self) -> None:
        require_lasting(self.output)
        if self.input.contains(self.output):
            raise SettingsError(f"{self.output.url} lies in the input: choose a place outside it")


@contextmanager
def _mended_by(cure: str) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise StorageError(f"{error}; {cure}") from error
