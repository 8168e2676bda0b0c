"""What the runs have cured by themselves."""

import pyarrow.compute as pc

from pipelines.report.findings.rows import Rows


def scenes_by_cure(rows: Rows) -> dict[str, int]:
    """The most common first."""
    is_mended = (pc.field("status") == "ok") & (pc.list_value_length(pc.field("mended")) > 0)
    mended = rows.read(["scene", "status", "mended"], is_mended)
    each = mended.select(["scene"]).take(pc.list_parent_indices(mended["mended"]))
    each = each.append_column("cure", pc.list_flatten(mended["mended"]))
    counts = each.group_by("cure").aggregate([("scene", "count_distinct")])
    counts = counts.sort_by([("scene_count_distinct", "descending"), ("cure", "ascending")])
    return dict(zip(*counts.to_pydict().values(), strict=True))
