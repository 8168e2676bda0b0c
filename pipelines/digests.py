"""The hash that fingerprints are made of."""

import json
from datetime import datetime
from hashlib import blake2b
from typing import Any

_BYTES = 10
DIGEST_LENGTH = 2 * _BYTES
# `dumps` makes an encoder for each call.
_as_json = json.JSONEncoder(sort_keys=True, default=datetime.isoformat).encode


def digest_of(facts: Any) -> str:
    return blake2b(_as_json(facts).encode(), digest_size=_BYTES).hexdigest()
