"""The hash that fingerprints are made of."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from json.encoder import encode_basestring_ascii
from typing import Any

_BYTES = 10
DIGEST_LENGTH = 2 * _BYTES
_EMPTY = blake2b(digest_size=_BYTES)
# `dumps` makes an encoder for each call.
_as_json = json.JSONEncoder(sort_keys=True, default=datetime.isoformat).encode


def digest_of(facts: Any) -> str:
    return _hashed(_as_json(facts))


def sources_digest(
    keys: Sequence[str],
    files: Mapping[str, Any],
    files_per_role: Sequence[int] = (),
    external: Any = None,
    sidecars: Sequence[str] = (),
    catalogued: Sequence[Any] = (),
) -> str:
    """The first part of a fingerprint. Stored ones depend on every byte of this."""
    rare: list[Any] = [files_per_role] if files_per_role else []
    if external:
        rare.append([external.key, [external.version, external.size]])
    if sidecars:
        rare.append([(key, files[key].version) for key in sidecars])
    # `[keys, versions, *rare]` as JSON, spelled out because the encoder is slow to start.
    names = ", ".join(map(encode_basestring_ascii, keys))
    versions = ", ".join([encode_basestring_ascii(files[key].version) for key in keys])
    rest = f", {_as_json([*rare, *catalogued])[1:-1]}" if rare or catalogued else ""
    return _hashed(f"[[{names}], [{versions}]{rest}]")


def _hashed(text: str) -> str:
    state = _EMPTY.copy()  # Quicker than a new one.
    state.update(text.encode())
    return state.hexdigest()
