"""The hash that fingerprints are made of."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

_BYTES = 10
DIGEST_LENGTH = 2 * _BYTES
# `dumps` makes an encoder for each call.
_as_json = json.JSONEncoder(sort_keys=True, default=datetime.isoformat).encode


def digest_of(facts: Any) -> str:
    return blake2b(_as_json(facts).encode(), digest_size=_BYTES).hexdigest()


def sources_digest(
    keys: Sequence[str],
    files: Mapping[str, Any],
    files_per_role: Sequence[int] = (),
    external: Any = None,
    sidecars: Sequence[str] = (),
    catalogued: Sequence[Any] = (),
) -> str:
    """The first part of a fingerprint. Stored ones depend on every byte of this."""
    facts: list[Any] = [keys, [files[key].version for key in keys]]
    if files_per_role:
        facts.append(files_per_role)
    if external:
        facts.append([external.key, [external.version, external.size]])
    if sidecars:
        facts.append([(key, files[key].version) for key in sidecars])
    return digest_of([*facts, *catalogued])
