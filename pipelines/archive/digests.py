"""The hash that fingerprints are made of."""

import json
from hashlib import blake2b
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_BYTES = 10
DIGEST_LENGTH = 2 * _BYTES
_as_json = json.JSONEncoder(sort_keys=True).encode  # `dumps` makes an encoder for each call.


def digest_of(facts: Any) -> str:
    return blake2b(_as_json(facts).encode(), digest_size=_BYTES).hexdigest()


def digests_of_pairs(first: pa.Table, second: pa.Table) -> pa.Array:
    """Row by row, `digest_of([keys, versions])`; but another where JSON would escape a letter."""
    keys, versions = ((first[name], '", "', second[name]) for name in ("key", "version"))
    texts = pc.binary_join_element_wise('[["', *keys, '"], ["', *versions, '"]]', "")
    blank, digests = blake2b(digest_size=_BYTES), []
    for text in texts.cast(pa.binary()).to_numpy():
        (hasher := blank.copy()).update(text)  # Twice as fast as making one.
        digests.append(hasher.hexdigest())
    return pa.array(digests, pa.string())
