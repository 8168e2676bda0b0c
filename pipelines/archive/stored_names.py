"""A scene of two satellites keeps the name that its optical product's result was stored under.

The name that pairing gives may follow the folders around it, and once was only a date.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipelines.archive.layouts.bandsets import in_product
from pipelines.archive.pairing import Pairing

StoredScenes = Iterable[tuple[str, Sequence[str]]]
"""The names and sources of results. Of two that show one product, the later counts."""


def with_stored_names(pairing: Pairing, stored: StoredScenes) -> Pairing:
    names = {product: name for name, keys in stored if (product := _product_of(keys))}
    if not names:
        return pairing
    renamed = {}
    for name, keys in pairing.scenes.items():
        if (was := names.pop(_product_of(keys), name)) not in pairing.scenes:
            renamed[name] = was
    return replace(
        pairing,
        scenes=dict(sorted((renamed.get(n, n), keys) for n, keys in pairing.scenes.items())),
        files_per_role={renamed.get(n, n): counts for n, counts in pairing.files_per_role.items()},
    )


def _product_of(keys: Sequence[str]) -> str:
    info = in_product(keys[-1])
    return info.key[: info.start] + info.product_name if info and not info.is_extra else ""
