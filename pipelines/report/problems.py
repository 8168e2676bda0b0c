"""Failures, warnings and unpaired files, grouped by cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.output.summary import RunSummary
from pipelines.report.columns import where

MOST_CAUSES = 20
_MOST_CASES = 25
_LEADING_FILES = re.compile(r"(cannot \w+ )?(?:/|\w+://)")
_PARTICULARS = re.compile(r"\([^()]*\)|\S*/\S+|'[^' ]*'|\b\d[\dx,.]*(?<![,.])")


class Case(NamedTuple):
    name: str
    message: str
    is_new: bool = False


class Cause(NamedTuple):
    summary: str
    total: int
    new: int
    """How many the last run added."""
    cases: list[Case]
    """The first few."""


def failure_causes(table: pa.Table, last_run: str) -> list[Cause]:
    """A scene that failed alike under several labels counts once."""
    rows = where(table, status="failed").select(["scene", "error", "sources", "run"])
    return _grouped(
        (Case(scene, error or "", run == last_run), _without_files(error or "", sources))
        for scene, error, sources, run in zip(*rows.to_pydict().values(), strict=True)
    )


def warning_causes(table: pa.Table, last_run: str) -> list[Cause]:
    warned = table.filter(pc.list_value_length(pc.field("warnings")) > 0)
    rows = warned.select(["scene", "warnings", "sources", "run"])
    return _grouped(
        (Case(scene, warning, run == last_run), _without_files(warning, sources))
        for scene, warnings, sources, run in zip(*rows.to_pydict().values(), strict=True)
        for warning in warnings
    )


def unpaired_causes(unpaired: dict[str, str], earlier: dict[str, str]) -> list[Cause]:
    return _grouped((Case(key, why, key not in earlier), why) for key, why in unpaired.items())


def orphan_causes(run: RunSummary | None, earlier: RunSummary | None) -> list[Cause]:
    if run is None or run.pruned:
        return []
    known = {orphan.scene for orphan in earlier.orphans} if earlier else set()
    labels = defaultdict(list)
    for orphan in run.orphans:
        labels[orphan.scene].append(orphan.label)
    reason = "--prune would delete their results"
    return _grouped(
        (Case(scene, ", ".join(names), scene not in known), reason)
        for scene, names in labels.items()
    )


def _without_files(message: str, sources: Sequence[str] | None) -> str:
    """Messages begin with the files that they are about, whose names may hold anything."""
    if not (opening := _LEADING_FILES.match(message)):
        return message
    ends = (start + len(key) for key in sources or () if (start := message.find(f"/{key}")) >= 0)
    _, colon, reason = message[max(ends, default=0) :].partition(": ")
    if not colon:
        return message
    return f"{opening[1]}a file: {reason}" if opening[1] else reason


def _grouped(cases: Iterable[tuple[Case, str]]) -> list[Cause]:
    """Reasons that differ only in numbers and names are one cause. New and common ones lead."""
    by_reason: dict[str, dict[str, Case]] = defaultdict(dict)
    for case, reason in cases:
        if case.is_new or case.name not in by_reason[reason]:
            by_reason[reason][case.name] = case
    by_kind = defaultdict(list)
    for reason in by_reason:
        by_kind[_PARTICULARS.sub("…", reason)].append(reason)

    causes = []
    for kind, reasons in by_kind.items():
        named = {name: case for reason in reasons for name, case in by_reason[reason].items()}
        new_first = sorted(named.values(), key=lambda case: not case.is_new)
        new = sum(case.is_new for case in new_first)
        summary = reasons[0] if len(reasons) == 1 else kind
        causes.append(Cause(summary, len(named), new, new_first[:_MOST_CASES]))
    return sorted(causes, key=lambda cause: (not cause.new, -cause.total, cause.summary))
