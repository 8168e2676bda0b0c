"""The files beside the page: pictures, the index of scenes, and long lists.

A file's name tells its content and its size. So one that is there already is not written again,
one that was cut short is noticed, and a user's own file is never taken for one of them.
"""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from pipelines.config.jobs import REPORT_FOLDER
from pipelines.storage import Store

_KEY = re.compile(
    rf"{re.escape(REPORT_FOLDER)}/(?P<stem>[a-z]+-[0-9a-f]{{16}})-(?P<size>\d+)\.(js|json|jpg)"
)
_WRITERS = 8


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Folder:
    def __init__(self, output: Store, *, is_trusted: bool) -> None:
        """Unless it `is_trusted`, all that is needed is made again."""
        self._output = output
        listing = output.list(REPORT_FOLDER)
        ours = [match for match in map(_KEY.fullmatch, listing) if match]
        self._found = {match[0] for match in ours}
        self._whole = {
            match["stem"]: match[0]
            for match in ours
            if is_trusted and listing[match[0]].size == int(match["size"])
        }
        self._pending: dict[str, bytes] = {}
        self.used: set[str] = set()

    def whole(self, kind: str) -> list[str]:
        return [key for stem, key in self._whole.items() if stem.startswith(f"{kind}-")]

    def keep(self, keys: Iterable[str]) -> bool:
        """Use these files again, if all of them are there."""
        if is_there := (wanted := set(keys)) <= set(self._whole.values()):
            self.used |= wanted
        return is_there

    def reuse(self, kind: str, identity: str) -> str | None:
        if key := self._whole.get(f"{kind}-{identity}"):
            self.used.add(key)
        return key

    def put(self, kind: str, suffix: str, content: bytes, identity: str | None = None) -> str:
        """`identity` is a hash of all that decides the content, by which to `reuse` the file."""
        stem = f"{kind}-{identity or hash_of(content)}"
        key = f"{REPORT_FOLDER}/{stem}-{len(content)}.{suffix}"
        if self._whole.get(stem) != key:
            self._pending[key] = content
        self.used.add(key)
        return key

    def put_data(self, kind: str, data: object, identity: str | None = None) -> str:
        """As a script, which is the only kind of data that a page may load from a disk."""
        text = json.dumps(data, separators=(",", ":")).encode()
        packed = base64.b64encode(gzip.compress(text, compresslevel=3, mtime=0))
        return self.put(kind, "js", b'document.currentScript.packed = "%s";\n' % packed, identity)

    def publish(self) -> None:
        pending, self._pending = self._pending, {}
        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(self._output.publish, pending, pending.values()))

    def tidy(self) -> None:
        """Once the new page is in place, delete what only earlier ones used."""
        self._output.delete_all(self._found - self.used)
