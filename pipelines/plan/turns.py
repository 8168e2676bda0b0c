"""The order of a run's work, so that a backlog never delays tonight's scenes."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.dating import told_time
from pipelines.output.ledger.ledger import Ledger
from pipelines.plan.plan import Work
from pipelines.times import as_datetime


class Turns(NamedTuple):
    """In each, the newest scene comes first."""

    new: list[Work]
    """Scenes that have no row, under any label."""
    changed: list[Work]
    corrections: list[Work]
    """Scenes that need nothing else."""


def in_turns(stale: Sequence[Work], ledger: Ledger) -> Turns:
    names = pa.array([work.scene.name for work in stale], pa.string())
    rows = ledger.select(["scene", "taken_at"]).filter(pc.field("scene").isin(names))
    recorded = dict(zip(*rows.to_pydict().values(), strict=True))

    def time_of(work: Work) -> tuple[datetime, str]:
        scene = work.scene
        taken_at = recorded.get(scene.name) or told_time(scene).time
        return taken_at or as_datetime(max(each.written for each in scene.stored)), scene.name

    turns = Turns([], [], [])
    for work in sorted(stale, key=time_of, reverse=True):
        if work.scene.name not in recorded:
            turns.new.append(work)
        elif all(step.remedies for step in work.steps):
            turns.corrections.append(work)
        else:
            turns.changed.append(work)
    return turns
