"""A span as it is staged: its groups of frames, and what was learnt of them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fusion.quality.health import Doubt, Health, check_clip
from fusion.quality.scoring import Scores, mean_score
from fusion.sources.source import Image
from pipelines.scenes.clips.frame_plan import Remarks
from pipelines.scenes.interface import pack_arrays, unpack_arrays


def pack_span(
    groups: Mapping[int, bytes],
    totals: Mapping[str, Image],
    notes: Image,
    remarks: Remarks,
    watched: Sequence[Mapping[str, Any]],
) -> bytes:
    """`groups` go by their first frames, and `totals` by their metrics.

    `watched` has the columns of each stretch that was looked through for events.
    """
    parts = {f"group {first:09d}": group for first, group in groups.items()}
    parts["remarks"] = json.dumps(remarks).encode()
    parts["watched"] = json.dumps(watched).encode()
    arrays: dict[str, Image] = {name: np.frombuffer(data, np.uint8) for name, data in parts.items()}
    arrays |= {f"metric {name}": total for name, total in totals.items()}
    return pack_arrays(arrays | {"notes": notes})


def watched_in(span: bytes) -> list[dict[str, Any]]:
    return list(json.loads(unpack_arrays(span)["watched"].tobytes()))


class Tally:
    """Sums spans up as they are unpacked. Those of an earlier run may lack some metrics."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self._totals = {name: np.zeros(2) for name in metrics}
        self._notes: list[Image] = []
        self.remarks = Remarks()
        self.watched: list[dict[str, Any]] = []

    def groups_of(self, span: bytes) -> Iterator[bytes]:
        arrays = unpack_arrays(span)
        self._notes.append(arrays["notes"])
        for name, total in self._totals.items():
            total += arrays.get(f"metric {name}", np.nan)
        self.watched += watched_in(span)
        own = Remarks(*json.loads(arrays["remarks"].tobytes()))
        warnings = dict.fromkeys([*self.remarks.warnings, *own.warnings])
        self.remarks = own._replace(
            warnings=tuple(warnings), mended=tuple(sorted({*self.remarks.mended, *own.mended}))
        )
        return (arrays[key].tobytes() for key in sorted(arrays) if key.startswith("group"))

    @property
    def scores(self) -> Scores:
        """Without the metrics that some span lacks, which the next run then adds."""
        whole = {name: total for name, total in self._totals.items() if not np.isnan(total).any()}
        return {name: mean_score(total) for name, total in whole.items()}

    @property
    def health(self) -> Health:
        return health_of(np.concatenate(self._notes), self.remarks)


def health_of(notes: Image, remarks: Remarks) -> Health:
    return check_clip(notes).doubting(map(Doubt, remarks.doubts))
