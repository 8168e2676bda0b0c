"""Telling the results for which earlier releases joined the wrong files, or in the wrong order.

`row["joined_today"]` is given for a row that no longer pairs: the scenes that now have its sources.
"""

from pipelines.archive.names.times import read_time
from pipelines.output.ledger.table import Row
from pipelines.spec import SceneSpec

_HALF_AN_HOUR = 1800


def is_of_two_cameras(spec: SceneSpec, row: Row) -> bool:
    cameras = {scene.camera for scene in row["joined_today"]} - {None}
    return spec.is_timeline and len(cameras) > 1


def is_part_of_a_stack(spec: SceneSpec, row: Row) -> bool:
    """Its frames were parted from the others by the times in their names."""
    is_part = any({*spec.keys} < {*scene.keys} for scene in row["joined_today"])
    return spec.options.task.is_stack and is_part and bool(read_time(spec.name))


def is_an_hour_off(spec: SceneSpec, row: Row) -> bool:
    then = dict(zip(row["sources"], row["segment_starts"] or (), strict=False))
    moves = (abs((part.start or 0) - then[part.key]) for part in spec.parts if part.key in then)
    return any(move > _HALF_AN_HOUR for move in moves)


def lacked_no_frame(spec: SceneSpec, row: Row) -> bool:
    is_doubted = "incomplete" in (row["doubts"] or ())
    return spec.options.task.is_stack and is_doubted and not spec.lacks_frames
