"""Choosing the few scenes that are shown, and fitting their pictures into the page."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fusion.display import data_url
from pipelines.output.table import Row
from pipelines.report.columns import Column, columns_of, means, values_of, where
from pipelines.report.reopening import Reopener
from pipelines.report.unusual import Finding
from pipelines.report.views import Layer, Views

MOST_SCENES = 6
_MOST_LABELS = 12
_MOST_UNUSUAL = 2
_MOST_JPEG_BYTES = 8 * 2**20  # Of all pictures, which grow by a third as text.
_MOST_PIXELS_DECODED = 400_000_000
_MOST_PIXELS_PER_FILE = 32_000_000  # Beyond about this, a file is a raster with overviews.
_JUDGED_TOGETHER = (("detail", "hqnr"), ("ergas", "sam"), ("en", "sd", "q_g", "viff", "scd"))


class Picture(NamedTuple):
    name: str
    url: str
    row: Row | None


class Exhibit(NamedTuple):
    scene: str
    reason: str
    is_detail: bool
    size: tuple[int, int]
    """The scene's width and height."""
    aspect: float
    pictures: list[Picture]
    remarks: list[str]


class Gallery(NamedTuple):
    exhibits: list[Exhibit]
    judged_by: list[Column]
    remarks: list[str]
    """On scenes of which nothing could be shown."""


def make_gallery(
    results: pa.Table, labels: Sequence[str], unusual: Sequence[Finding], reopener: Reopener
) -> Gallery:
    """Scenes are chosen by the results of the first label."""
    leading = where(results, label=labels[0])
    judged_by = _judged_by(columns_of(leading))
    shown: list[tuple[Exhibit, list[Layer]]] = []
    remarks, decoded = [], 0
    for scene, reason in _choose(leading, judged_by, unusual).items():
        by_label = {row["label"]: row for row in where(results, scene=scene).to_pylist()}
        rows = [by_label[label] for label in labels if label in by_label][:_MOST_LABELS]
        size = rows[0]["width"] or 1, rows[0]["height"] or 1
        decoded += min(size[0] * size[1], _MOST_PIXELS_PER_FILE) * (len(rows) + 2)
        if shown and decoded > _MOST_PIXELS_DECODED:
            break
        views = Views(rows, reopener)
        for layers in filter(None, (views.whole, views.detail)):
            height, width = layers[0].picture.shape[:2]
            is_detail = layers is views.detail
            exhibit = Exhibit(scene, reason, is_detail, size, width / height, [], views.remarks)
            shown.append((exhibit, layers))
        if not (views.whole or views.detail):
            remarks += [f"{scene}: {remark}" for remark in views.remarks]

    share = _MOST_JPEG_BYTES // max(sum(len(layers) for _, layers in shown), 1)
    for exhibit, layers in shown:
        exhibit.pictures.extend(
            Picture(layer.name, data_url(layer.picture, share), layer.row) for layer in layers
        )
    return Gallery([exhibit for exhibit, _ in shown], judged_by, remarks)


def _judged_by(columns: Sequence[Column]) -> list[Column]:
    """Several metrics together, since each alone can be fooled."""
    for names in _JUDGED_TOGETHER:
        if found := [column for column in columns if column.name in names]:
            return found
    return [column for column in columns if column.direction]


def _choose(
    results: pa.Table, columns: Sequence[Column], unusual: Sequence[Finding]
) -> dict[str, str]:
    """The reason for each scene, by name. They come from the newest runs that have enough."""
    results = results.sort_by([("run", "descending"), ("scene", "ascending")])
    runs = results["run"].to_numpy()
    recent = results.slice(0, int((runs >= runs[:MOST_SCENES][-1]).sum()))
    scenes = recent["scene"].to_pylist()
    if not columns or len(scenes) < 3:
        places = np.linspace(0, len(scenes) - 1, MOST_SCENES).round().astype(int)
        return {scenes[place]: "sample" for place in places}

    merits = values_of(recent, columns) * [column.direction for column in columns]
    places = np.where(np.isnan(merits), np.nan, merits.argsort(axis=0).argsort(axis=0))
    # A result on which no metric is defined is blank or masked, and so counts as the worst.
    order = np.argsort(np.nan_to_num(means(places, axis=1), nan=-1), kind="stable")
    from_middle = order[np.argsort(np.abs(np.arange(len(order)) - len(order) // 2), kind="stable")]
    typical = [(scenes[n], "typical") for n in from_middle[:MOST_SCENES]]
    worst = [(scenes[n], "worst") for n in order[: min(2, len(scenes) // 3)]]
    odd = [(finding.scene, "unusual") for finding in unusual[:_MOST_UNUSUAL] if finding.scene]
    chosen: dict[str, str] = {}
    for scene, reason in chain(typical[:1], worst, odd, typical):
        if len(chosen) < MOST_SCENES:
            chosen.setdefault(scene, reason)
    return dict(sorted(chosen.items(), key=lambda item: item[1] != "typical"))
