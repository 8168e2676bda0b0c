"""Which files under `fused/` and `temperatures/` are ours, though no row records them.

A run that is killed may have published images without their rows. So before it works, it claims
the names of its results, less those at which another's file lies.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from pipelines.errors import MissingError
from pipelines.formats.kinds import KINDS, WRITTEN
from pipelines.storage import Store, Stored

_KEY = re.compile(r"staging/\d{6,}-\w+-\w{4}\.claims")
_RESULT_SUFFIXES = [KINDS[name].suffixes[0] for name in WRITTEN]


def image_key(scene: str, label: str, suffix: str) -> str:
    return f"fused/{label}/{scene}{suffix}"


def temperature_key(scene: str, label: str) -> str:
    return f"temperatures/{label}/{scene}.tif"


def image_keys(scene: str, label: str) -> list[str]:
    """Every name that a result can have, and last that of its temperatures."""
    images = (image_key(scene, label, suffix) for suffix in _RESULT_SUFFIXES)
    return [*images, temperature_key(scene, label)]


def is_claims(key: str) -> bool:
    return key.endswith(".claims") and bool(_KEY.fullmatch(key))


def publish_claims(
    store: Store, run: str, results: Iterable[tuple[str, str]], foreign: Iterable[str]
) -> str:
    claims = {"results": list(results), "foreign": list(foreign)}
    store.publish(key := f"staging/{run}.claims", json.dumps(claims).encode())
    return key


def claimed_images(store: Store, files: Mapping[str, Stored]) -> dict[str, str]:
    """The version of each image that an unfinished run has claimed."""
    claimed: dict[str, str] = {}
    for name in filter(is_claims, files):
        with suppress(ValueError, KeyError, TypeError, MissingError):  # Then it proves nothing.
            claims = json.loads(store.read(name))
            foreign = set(claims["foreign"])
            keys = (key for result in claims["results"] for key in image_keys(*result))
            claimed |= {k: files[k].version for k in keys if k in files and k not in foreign}
    return claimed
