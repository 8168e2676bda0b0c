"""Choosing the few scenes that are shown, and storing their pictures."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusion.sources.display import jpeg_within
from pipelines.output.ledger.table import Row
from pipelines.report.findings.columns import Column, columns_of, means, values_of, where
from pipelines.report.findings.results import Results
from pipelines.report.findings.unusual import Finding
from pipelines.report.folder import Folder
from pipelines.report.pictures.evidence import Evidence
from pipelines.report.pictures.views import Viewer, Views

MOST_SCENES = 6
_MOST_DOUBTFUL, _MOST_UNUSUAL, _MOST_EVENTFUL = 2, 2, 3
_ORDER = ("doubtful", "event", "hottest", "typical", "worst", "unusual", "sample")
_MOST_JPEG_BYTES = 400_000
_JUDGED_TOGETHER = (("detail", "hqnr"), ("ergas", "sam"), ("en", "sd", "q_g", "viff", "scd"))


class Picture(NamedTuple):
    name: str
    url: str
    row: Row | None


class Exhibit(NamedTuple):
    views: Views
    reason: str
    is_detail: bool
    aspect: float
    pictures: list[Picture]
    degrees: str | None
    """The key of its grid of temperatures."""

    @property
    def leading(self) -> Picture:
        """The result that is shown first: one with a doubt, if any has one."""
        results = [picture for picture in self.pictures if picture.row]
        doubted = [picture for picture in results if picture.row and picture.row["doubts"]]
        return (doubted or results or self.pictures[::-1])[0]


class Gallery(NamedTuple):
    run: str
    """The last that made results. All the scenes are of it."""
    exhibits: list[Exhibit]
    judged_by: list[Column]
    remarks: list[str]
    """On scenes of which nothing could be shown."""


def make_gallery(
    results: Results,
    evidence: Sequence[Evidence],
    unusual: Sequence[Finding],
    viewer: Viewer,
    folder: Folder,
) -> Gallery:
    newest = where(results.leading, run=results.last_run)
    gallery = Gallery(results.last_run, [], _judged_by(columns_of(newest)), [])
    odd = [each.scene for each in unusual if each.scene and each.run == results.last_run]
    of_any_label = pa.concat_tables([newest, where(results.compared, run=results.last_run)])
    doubted = of_any_label.filter(pc.list_value_length(pc.field("doubts")) > 0)
    doubtful = pc.unique(doubted["scene"]).to_pylist()
    doubtful.sort(key={each.scene for each in evidence}.__contains__, reverse=True)  # Open already.
    chosen = dict.fromkeys(doubtful[:_MOST_DOUBTFUL], "doubtful")
    if len(radiometric := newest.filter(pc.field("t_max_c").is_valid())):
        chosen.setdefault(radiometric.sort_by("t_max_c")["scene"][-1].as_py(), "hottest")
    has_event = pc.field("telling_at").is_valid()
    for scene in newest.filter(has_event)["scene"].to_pylist()[-_MOST_EVENTFUL:]:
        chosen.setdefault(scene, "event")
    quiet = newest.filter(~has_event)
    for scene, reason in _candidates(quiet, gallery.judged_by, odd) if len(quiet) else ():
        if len(chosen) < MOST_SCENES:
            chosen.setdefault(scene, reason)
    viewer.prepare(chosen)

    for scene, reason in chosen.items():
        if not (views := viewer.compared(scene, results.labels)):
            continue
        for layers in filter(None, (views.whole, views.detail)):
            height, width = layers[0].picture.shape[:2]
            pictures = [
                Picture(
                    name, folder.put("picture", "jpg", jpeg_within(picture, _MOST_JPEG_BYTES)), row
                )
                for name, picture, row in layers
            ]
            why = "doubtful" if views.doubts else reason
            is_detail = layers is views.detail
            has_degrees = views.degrees and not is_detail
            degrees = folder.put_data("degrees", views.degrees) if has_degrees else None
            gallery.exhibits.append(
                Exhibit(views, why, is_detail, width / height, pictures, degrees)
            )
        if not (views.whole or views.detail):
            gallery.remarks.extend(f"{scene}: {remark}" for remark in views.remarks)
    gallery.exhibits.sort(key=lambda exhibit: _ORDER.index(exhibit.reason))
    return gallery


def _judged_by(columns: Sequence[Column]) -> list[Column]:
    """Several metrics together, since each alone can be fooled."""
    for names in _JUDGED_TOGETHER:
        if found := [column for column in columns if column.name in names]:
            return found
    return [column for column in columns if column.direction]


def _candidates(
    results: pa.Table, columns: Sequence[Column], unusual: Sequence[str]
) -> list[tuple[str, str]]:
    """Scenes and the reasons to show them, the most telling first."""
    scenes = results["scene"].to_pylist()
    if not columns or len(scenes) < 3:
        places = np.linspace(0, len(scenes) - 1, MOST_SCENES).round().astype(int)
        return [(scenes[place], "sample") for place in places]

    merits = values_of(results, columns) * [column.direction for column in columns]
    places = np.where(np.isnan(merits), np.nan, merits.argsort(axis=0).argsort(axis=0))
    # A result on which no metric is defined is blank or masked, and so counts as the worst.
    order = np.argsort(np.nan_to_num(means(places, axis=1), nan=-1), kind="stable")
    from_middle = order[np.argsort(np.abs(np.arange(len(order)) - len(order) // 2), kind="stable")]
    typical = [(scenes[n], "typical") for n in from_middle[:MOST_SCENES]]
    worst = [(scenes[n], "worst") for n in order[: min(2, len(scenes) // 3)]]
    odd = [(scene, "unusual") for scene in unusual[:_MOST_UNUSUAL]]
    return list(chain(typical[:1], worst, odd, typical))
