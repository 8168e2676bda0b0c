"""The hash that fingerprints are made of."""

import hashlib
import json
from typing import Any

_as_json = json.JSONEncoder(sort_keys=True).encode  # `dumps` makes an encoder for each call.


def digest_of(facts: Any) -> str:
    return hashlib.blake2b(_as_json(facts).encode(), digest_size=10).hexdigest()
