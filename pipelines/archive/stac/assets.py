"""The assets that lie outside the input. Their keys are their locations."""

import os
import posixpath
import shlex
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from pipelines.archive.stac.items import Asset
from pipelines.errors import MissingError, StorageError
from pipelines.formats.raster.pointers import resolved
from pipelines.storage import Store, Stored, stat

OUTSIDE = "lies outside the input, and was not opened"
_QUESTIONS_AT_ONCE = 32


class AssetsElsewhere:
    """Each is asked for by name, since a public bucket is far too large to list."""

    def __init__(self, store: Store, assets: Iterable[tuple[str, Asset]]) -> None:
        """Each asset, which is not in the input, comes with the key of the file that names it."""
        self.files: dict[str, Stored] = {}
        self.missing: set[str] = set()
        self._store, allowed = store, set()
        self._troubles: dict[str, str] = {}
        self._refused: dict[str, set[str]] = defaultdict(set)
        for document, asset in assets:
            location = resolved(asset["href"], store.locate(document))
            location = location if "://" in location else os.path.realpath(location)
            if location.startswith(f"{store.url}/"):  # Perhaps by way of a link to the input.
                asset["key"], asset["is_inside"] = location.removeprefix(f"{store.url}/"), True
                continue
            asset["key"], asset["is_inside"] = location, False
            holder, key = store.holder_of(location)
            if holder is store or ".." in unquote(key).split("/"):
                self._refused[_root_of(location)].add(posixpath.dirname(location))
            else:
                allowed.add(location)
        with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
            list(pool.map(self._ask, allowed))

    def why_unread(self, asset: Asset) -> str:
        key = asset["key"]
        if asset["is_inside"] or key in self.missing:
            return "does not exist"
        if key in self._troubles:
            return f"is out of reach ({self._troubles[key]})"
        root = _root_of(key)
        prefix = root if "://" in root else posixpath.commonpath([*self._refused[root], key])
        return f"{OUTSIDE}: add --assets {shlex.quote(prefix)}"

    def _ask(self, location: str) -> None:
        try:
            self.files[location] = stat(self._store, location)
        except MissingError:
            self.missing.add(location)
        except StorageError as error:
            self._troubles[location] = str(error)


def _root_of(location: str) -> str:
    """Its bucket, its server, or its first folder."""
    return "/".join(location.split("/")[: 3 if "://" in location else 2])
