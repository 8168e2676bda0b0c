"""Scenes, and whole runs of a camera, that lie far from that camera's usual values."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipelines.report.findings.columns import (
    Column,
    Values,
    columns_of,
    groups_of,
    medians,
    values_of,
)

FAR = 5
"""In robust standard deviations."""
FEWEST_USUAL = 8
_LEAST_SPREAD = 0.02  # Of the median. A still camera would make any flicker seem far.
_MAD_TO_DEVIATION = 1.4826
_MOST_METRICS_NAMED = 3
_MOST_SCENES, _MOST_SCENES_PER_CAMERA = 15, 5


class Departure(NamedTuple):
    metric: str
    value: float
    usual: float


class Finding(NamedTuple):
    camera: str | None
    """None stands for all the scenes that have no camera."""
    run: str
    distance: float
    departures: list[Departure]
    scene: str | None = None


def unusual_scenes(results: pa.Table, last_run: str) -> tuple[list[Finding], int]:
    """The first few among one label's results, the last run's leading, and how many there are."""
    columns = columns_of(results)
    values, scenes, runs = values_of(results, columns), results["scene"], results["run"].to_pylist()
    far = []
    for (camera, _), rows in groups_of(results, "camera", "settings").items():
        if columns and len(rows) >= FEWEST_USUAL:
            usual = _Usual(values[rows], columns)
            distances = usual.distances(values[rows]).max(axis=1)
            far += [(rows[n], distances[n], camera, usual) for n in np.flatnonzero(distances > FAR)]
    far.sort(key=lambda entry: (runs[entry[0]] != last_run, -entry[1]))

    findings: list[Finding] = []
    shown: Counter[str | None] = Counter()
    for row, _, camera, usual in far:
        shown[camera] += 1
        is_crowding = camera is not None and shown[camera] > _MOST_SCENES_PER_CAMERA
        if len(findings) < _MOST_SCENES and not is_crowding:
            finding = usual.finding(values[row], camera, runs[row])
            findings.append(finding._replace(scene=scenes[row].as_py()))
    return findings, len(far)


def drifting_cameras(past: pa.Table, last_run: str) -> list[Finding]:
    """Set each camera's medians in the last run against the older half of its runs.

    The newer half is left out of what is usual, so that a slow drift does not become it.
    """
    columns = columns_of(past)
    values, runs = values_of(past, columns), past["run"].to_numpy().astype(str)
    findings = []
    for (camera, _), rows in groups_of(past, "camera", "settings").items():
        if not columns or len(rows) <= FEWEST_USUAL:
            continue
        names = np.unique(runs[rows])
        older = rows[runs[rows] < names[len(names) // 2]]
        if names[-1] == last_run and len(older) >= FEWEST_USUAL:
            latest = medians(values[rows[runs[rows] == last_run]])
            findings.append(_Usual(values[older], columns).finding(latest, camera, last_run))
    return sorted((each for each in findings if each.distance > FAR), key=lambda f: -f.distance)


class _Usual:
    def __init__(self, values: Values, columns: Sequence[Column]) -> None:
        self._columns, self._centre = columns, medians(values)
        deviation = _MAD_TO_DEVIATION * medians(np.abs(values - self._centre))
        spread = np.maximum(deviation, _LEAST_SPREAD * np.abs(self._centre))
        is_known = (spread > 0) & (np.isfinite(values).sum(axis=0) >= FEWEST_USUAL)
        self._spread = np.where(is_known, spread, np.nan)

    def distances(self, values: Values) -> Values:
        return np.nan_to_num(np.abs(values - self._centre) / self._spread)

    def finding(self, values: Values, camera: str | None, run: str) -> Finding:
        distances = self.distances(values)
        departures = [
            Departure(self._columns[n].name, float(values[n]), float(self._centre[n]))
            for n in np.argsort(-distances)[:_MOST_METRICS_NAMED]
            if distances[n] > FAR
        ]
        return Finding(camera, run, float(distances.max()), departures)
