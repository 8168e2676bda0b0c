"""Folders on a file server. Unlike a bucket, they must be made, and show a file as it grows."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pipelines.storage.store import PASSED_OVER, Store, Stored, version_of


class ServerStore(Store):
    protocols = ("sftp", "ssh", "hdfs", "arrow_hdfs")

    def filesystem(self) -> Any:
        """These cache no listings, and sftp would take that option for one of its login."""
        return self._client()(**self._address_options() | dict(self.options))

    def is_folder(self, key: str) -> bool:
        with self._explaining("see", key):
            filesystem, path = self._resolve(key)
            return filesystem.isdir(path)

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        """`find` would pass over a folder that it may not read, whose scenes would seem gone."""
        filesystem, root = self._resolve("")
        prefix = f"{root.rstrip('/')}/"
        folders = [prefix + folder] if filesystem.exists(prefix + folder) else []
        while folders:
            for entry in filesystem.ls(folders.pop(), detail=True):
                name = entry["name"]
                if entry["type"] == "directory":
                    folders.append(name)
                elif entry["type"] == "file":
                    yield name.removeprefix(prefix), Stored(version_of(entry), entry["size"])
                elif filesystem.isfile(name):  # A link. Those to folders may run in circles.
                    yield (key := name.removeprefix(prefix)), self._stat(key)
                else:
                    reason = "it is a link that leads to no file"
                    yield name.removeprefix(prefix), Stored(reason, PASSED_OVER)

    def _put(self, key: str, data: bytes) -> str:
        return self._replace(key, lambda partial: Store._put(partial, "", data))

    def _upload(self, key: str, file: Any) -> str:
        return self._replace(key, lambda partial: Store._upload(partial, "", file))

    def _replace(self, key: str, write: Callable[[Store], str]) -> str:
        filesystem, path = self._resolve(key)
        folder, name = path.rpartition("/")[0], f".{secrets.token_hex(8)}.partial"
        if not filesystem.exists(folder):
            for _ in folder.split("/"):  # At each level, another worker may make it first.
                with suppress(OSError):
                    filesystem.makedirs(folder, exist_ok=True)
                    break
        try:
            write(replace(self, url=f"{self.locate(key).rpartition('/')[0]}/{name}"))
            filesystem.mv(f"{folder}/{name}", path)
        except BaseException:
            with suppress(OSError):
                filesystem.rm_file(f"{folder}/{name}")
            raise
        return self._stat(key).version
