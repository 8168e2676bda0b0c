"""Pairing the members of tar and zip files under the names that they would have if unpacked."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from pipelines.archive.contents import Contents
from pipelines.archive.names.images import is_hidden
from pipelines.archive.pairing import Pairing
from pipelines.readers import sensor_of
from pipelines.storage import File, Stored
from pipelines.storage.packed import INSIDE, PACK_SUFFIXES, members_of, size_of

_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, PACK_SUFFIXES))})$", re.IGNORECASE)
_SAFE = re.compile(r"[^/]+\.SAFE/")


def members(pack: File) -> dict[str, int]:
    stored = Stored(pack.version or "", pack.size)
    found = members_of(replace(pack.store, url=str(pack)), stored)
    return {name: size_of(member) for name, member in found.items()}


class Packs:
    def __init__(self, packs: Iterable[File], contents: Contents) -> None:
        self.files: dict[str, Stored] = {}
        """The members, each with its pack's version."""
        self.keys: dict[str, str] = {}
        """Those of the members, by the names that they would have if unpacked."""
        packs = sorted(packs, key=lambda pack: pack.key)
        listed, self.refused = contents.ask(members, packs)
        for pack in packs:
            sizes, folder = listed.get(pack.key, {}), _SUFFIX.sub("", pack.key)
            own_name = folder.rpartition("/")[2]
            # As a desktop unpacks: into a new folder, unless all is in one of that name already.
            is_wrapped = all(
                name.startswith((f"{own_name}/", f"{own_name}.SAFE/")) or is_hidden(name)
                for name in sizes
            )
            prefix = folder.removesuffix(own_name) if is_wrapped else f"{folder}/"
            for name, size in sizes.items():
                self.files[key := pack.key + INSIDE + name] = Stored(pack.version or "", size)
                if _SUFFIX.search(name) and not is_hidden(name):
                    self.refused[key] = f"a pack inside a pack is not read: unpack {pack.key}"
                else:
                    self.keys.setdefault(prefix + name, key)

    def in_place(self, pairing: Pairing, loose: Collection[str]) -> Pairing:
        """The pairing with the members' own keys. A product that is also unpacked is one scene."""
        if not self.keys:
            return pairing
        scenes, ignored = {}, [self._key(name, loose) for name in pairing.ignored]
        is_loose = {
            name: all(map(loose.__contains__, keys)) for name, keys in pairing.scenes.items()
        }
        seen = {_identity(keys) for name, keys in pairing.scenes.items() if is_loose[name]}
        for name, keys in pairing.scenes.items():
            # Of a product that is half unpacked, the pack is whole.
            keys = keys if is_loose[name] else tuple(self.keys.get(key, key) for key in keys)
            if is_loose[name] or not (identity := _identity(keys)) or identity not in seen:
                scenes[name] = keys
                seen.add(_identity(keys))
            else:
                ignored += keys
        return replace(
            pairing,
            scenes=scenes,
            unpaired={self._key(name, loose): why for name, why in pairing.unpaired.items()},
            ignored=sorted(ignored),
        )

    def _key(self, name: str, loose: Collection[str]) -> str:
        return name if name in loose else self.keys.get(name, name)


def _identity(keys: Iterable[str]) -> tuple[str, ...] | None:
    """What tells a scene's files wherever they lie, if their names are those of a product."""
    names = tuple("".join(_SAFE.findall(key)[-1:]) + key.rpartition("/")[2] for key in keys)
    return names if all(map(_is_unique, names)) else None


def _is_unique(name: str) -> bool:
    return bool(sensor_of(name) and re.search(r"\d{6}", name))
