"""Problems, grouped by cause."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.report.findings.columns import groups_of
from pipelines.report.findings.rows import Rows
from pipelines.report.folder import Folder

LONG_AGO = ""
"""The `since` of a problem that is older than the records at hand."""
_MOST_CAUSES = 20
_MOST_IN_PAGE, _LEAST_OF_A_CAUSE = 150, 10
_MOST_WARNED_SHOWN = 25
_OTHER_CAUSES = "other causes"
_LEADING_FILES = re.compile(r"(cannot \w+ )?(?:/|\w+://).*?\.\w{2,8}(?: and \d+ more)?: ", re.S)
_PARTICULARS = re.compile(r"\([^()]*\)|\S*/\S+|'[^' ]*'|\b\d[\dx,.]*(?<![,.])")


class Case(NamedTuple):
    name: str
    message: str
    since: str
    """The run that first had it."""


@dataclass(frozen=True)
class Cause:
    summary: str
    total: int
    cases: list[Case]
    """The newest first."""
    latest: str
    latest_count: int
    """The run of the newest cases, and how many it added."""
    rest: str | None = None
    """The file of the cases that are not among `cases`."""

    def new_in(self, run: str) -> int:
        return self.latest_count if run and run == self.latest else 0


def one_cause(summary: str, cases: Iterable[Case]) -> Cause:
    ordered = sorted(sorted(cases), key=lambda case: case.since, reverse=True)
    latest = ordered[0].since
    return Cause(summary, len(ordered), ordered, latest, sum(c.since == latest for c in ordered))


def by_cause(cases: Iterable[Case]) -> list[Cause]:
    """Messages that differ only in numbers and names are one cause."""
    by_reason = defaultdict(list)
    for case in cases:
        by_reason[_without_files(case.message)].append(case)
    causes = in_order(
        one_cause(summary, (case for reason in reasons for case in by_reason[reason]))
        for summary, reasons in _kinds(by_reason).items()
    )
    if len(causes) > _MOST_CAUSES:
        others = (case for cause in causes[_MOST_CAUSES - 1 :] for case in cause.cases)
        causes[_MOST_CAUSES - 1 :] = [one_cause(_OTHER_CAUSES, others)]
    return causes


def in_order(causes: Iterable[Cause]) -> list[Cause]:
    """The newest first, and then the most common."""
    by_size = sorted(causes, key=lambda cause: (-cause.total, cause.summary))
    return sorted(by_size, key=lambda cause: cause.latest, reverse=True)


def shortened(causes: Sequence[Cause], folder: Folder) -> list[Cause]:
    """The end of a long list goes to a file, which is written again only when it changes."""
    most = max(_MOST_IN_PAGE // max(len(causes), 1), _LEAST_OF_A_CAUSE)
    return [
        replace(cause, cases=cause.cases[:most], rest=folder.put_data("list", cause.cases[most:]))
        if cause.total > most
        else cause
        for cause in causes
    ]


def warning_causes(rows: Rows) -> list[Cause]:
    """With their newest scenes only. Every scene may have a warning, and the search finds those."""
    is_warned = (pc.field("status") == "ok") & (pc.list_value_length(pc.field("warnings")) > 0)
    warned = rows.read(["scene", "status", "run", "warnings"], is_warned)
    each = warned.select(["scene", "run"]).take(pc.list_parent_indices(warned["warnings"]))
    each = each.append_column("message", pc.list_flatten(warned["warnings"]))
    messages, causes = groups_of(each, "message"), []
    for summary, alike in _kinds(messages, _without_files).items():
        own = each.take(pa.concat_arrays([pa.array(messages[message]) for message in alike]))
        scenes = own.group_by("scene").aggregate([("message", "min"), ("run", "min")])
        scenes = scenes.select(["scene", "message_min", "run_min"])
        scenes = scenes.sort_by([("run_min", "descending"), ("scene", "ascending")])
        cases = [Case(*row.values()) for row in scenes[:_MOST_WARNED_SHOWN].to_pylist()]
        new = pc.sum(pc.equal(scenes["run_min"], cases[0].since)).as_py()
        causes.append(Cause(summary, len(scenes), cases, cases[0].since, new))
    return in_order(causes)


def _without_files(message: str) -> str:
    """Messages begin with the files that they are about, whose names may hold anything."""
    if not (opening := _LEADING_FILES.match(message)):
        return message
    reason = message[opening.end() :]
    return f"{opening[1]}a file: {reason}" if opening[1] else reason


def _kinds(messages: Iterable[str], reason_in: Callable[[str], str] = str) -> dict[str, list[str]]:
    """The messages that are alike, under words that fit them all."""
    kinds = defaultdict(list)
    for message in messages:
        kinds[_PARTICULARS.sub("…", reason_in(message))].append(message)
    return {
        reason_in(alike[0]) if len(set(map(reason_in, alike))) == 1 else kind: alike
        for kind, alike in kinds.items()
    }
