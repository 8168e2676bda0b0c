"""One writer at a time: a lease on the output, renewed for as long as its run lives.

Only the lease's versions are ever compared, never two machines' clocks.
"""

import json
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from pipelines.errors import ChangedError, ForeignFileError, LeaseError, MissingError, StorageError
from pipelines.storage import Store

LEASE_KEY = "lease.json"
_RENEWALS_PER_LENGTH = 4
_LOOK_EVERY_SECONDS = 0.5


class _Found(NamedTuple):
    version: str
    terms: dict[str, Any]
    """Empty if the file is damaged."""

    def __str__(self) -> str:
        described = {"run", "host", "pid"} <= self.terms.keys()
        return "run {run} on {host} (pid {pid})".format_map(self.terms) if described else "a run"


@dataclass(frozen=True)
class Fence:
    """Lets a worker see for itself that its run still holds the lease: the driver may be frozen."""

    store: Store
    token: str

    def require(self) -> None:
        try:
            found = _look(self.store)
        except StorageError:
            return  # Whether a store is gone for too long is for the driver to say.
        if not found or found.terms.get("token") != self.token:
            raise _lost(self.store, found)


class Lease:
    """Held for the length of a `with` block."""

    def __init__(self, store: Store, run: str, seconds: float) -> None:
        self.run, self.fence = run, Fence(store, secrets.token_hex(8))
        self.waited = False
        self.dead_run: str | None = None
        """The run that this lease was taken over from."""
        self._store, self._seconds = store, seconds
        self._version: str | None = None
        self._renewed_at = 0.0
        self._released, self._renewing = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        while found := self._write():
            self.waited = True
            latest = self._watch(found)
            if latest and latest.version != found.version:
                raise LeaseError(f"{self._store.url} is being written by {latest}: try again later")
            self._version = latest.version if latest else None
            self.dead_run = latest.terms.get("run", "") if latest else None
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._released.set()
        with suppress(StorageError), self._renewing:  # Otherwise it just runs out.
            self._require()
            self._store.delete(LEASE_KEY)

    def require(self) -> None:
        """Raise unless no other run can have taken over."""
        if self._is_doubtful():
            with self._renewing:
                self._require()

    def _require(self) -> None:
        if self._is_doubtful():
            self._renew()

    def _is_doubtful(self) -> bool:
        # The wall clock goes on while a machine sleeps, and a jump only costs a request.
        return not 0 <= time.time() - self._renewed_at < self._seconds / 2

    def _keep_renewing(self) -> None:
        while not self._released.wait(self._seconds / _RENEWALS_PER_LENGTH):
            with suppress(StorageError), self._renewing:
                if not self._released.is_set():
                    self._renew()

    def _renew(self) -> None:
        if found := self._write():
            self._renewed_at = 0.0
            raise _lost(self._store, found if found.version else None)

    def _write(self) -> _Found | None:
        """Write over the last version seen, or else return what stands in the way."""
        started = time.time()
        terms = {"run": self.run, "host": socket.gethostname(), "pid": os.getpid()}
        terms |= {"seconds": self._seconds, "token": self.fence.token, "renewed_at": started}
        try:
            self._version = self._store.swap(LEASE_KEY, json.dumps(terms).encode(), self._version)
        except ChangedError:
            found = _look(self._store) or _Found("", {})
            if found.terms.get("token") != self.fence.token:
                return found
            # The write went through, and only its answer was lost.
            self._version, started = found.version, found.terms["renewed_at"]
        self._renewed_at = started
        return None

    def _watch(self, found: _Found) -> _Found | None:
        """The lease after one of its lengths, or None as soon as it is given back."""
        deadline = time.monotonic() + found.terms.get("seconds", self._seconds)
        while (latest := _look(self._store)) and time.monotonic() < deadline:
            time.sleep(_LOOK_EVERY_SECONDS)
        return latest


def _look(store: Store) -> _Found | None:
    try:
        data, version = store.fetch(LEASE_KEY)
    except MissingError:
        return None
    if data and not (data.startswith(b'{"run": ') or b'"seconds"' in data):
        raise ForeignFileError(f"{store.locate(LEASE_KEY)} is not a nightfuse lease: move it away")
    try:
        terms = dict(json.loads(data))
        return _Found(version, terms | {"seconds": float(terms["seconds"])})
    except (KeyError, ValueError, TypeError):
        return _Found(version, {})


def _lost(store: Store, found: _Found | None) -> LeaseError:
    cause = f"{found} took it over" if found else "it was removed"
    return LeaseError(f"this run lost its lease on {store.url}, and stopped: {cause}")
