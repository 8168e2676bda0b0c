"""The problems that the archive has now, and since which run it has had each.

The table alone cannot tell. It keeps the row of a bad file that was removed, and a failure that
was not the input's leaves no row. So the records of the last runs are gone through in order.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.output.ledger.table import WITHDRAWN, Row
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.past import is_concluded
from pipelines.report.findings.problems import LONG_AGO, Case
from pipelines.report.findings.rows import Rows
from pipelines.report.findings.taken import DATING_COLUMNS
from pipelines.report.findings.wording import figure, run_number

_COLUMNS = ["scene", "label", "status", "run", "error", "bad_input", "doubts", "offset_px"]


@dataclass(frozen=True)
class Standing:
    troubled: pa.Table
    """Whose and of when the scenes are that have a failure or a doubt."""
    seen_by: RunSummary | None = None
    """The last run that came to its end."""
    failures: list[Case] = field(default_factory=list)
    doubts: dict[str, list[Case]] = field(default_factory=dict)
    """By code."""
    unpaired: list[Case] = field(default_factory=list)
    unsupported: list[Case] = field(default_factory=list)
    orphans: list[Case] = field(default_factory=list)
    kept: list[Case] = field(default_factory=list)
    withdrawn: list[Case] = field(default_factory=list)
    recovered: list[str] = field(default_factory=list)
    """The scenes that failed in the run before the last, and no longer do."""
    corrections: dict[str, str | None] = field(default_factory=dict)
    """The scenes whose rows mislead: their error, or None if they no longer have any problem."""

    @property
    def doubtful(self) -> list[Case]:
        """Each scene once."""
        return list({case.name: case for cases in self.doubts.values() for case in cases}.values())

    def rows_of(self, cases: Iterable[Case]) -> pa.Table:
        names = pa.array([case.name for case in cases], pa.string())
        return self.troubled.filter(pc.field("scene").isin(names))

    def has_doubt(self, scene: str, code: str) -> bool:
        return any(case.name == scene for case in self.doubts.get(code, ()))


class _Failure(NamedTuple):
    error: str
    since: str
    last_seen: str
    is_bad_input: bool = False


def standing_of(
    runs: Sequence[RunSummary], rows: Rows, doubted_since: Mapping[str, str]
) -> Standing:
    """`doubted_since` is of scenes that had doubts before their present rows were made."""
    is_troubled = (pc.field("status") == "failed") | (pc.list_value_length(pc.field("doubts")) > 0)
    troubled = rows.read(_COLUMNS, is_troubled).to_pylist()
    failed_rows = [row for row in troubled if row["status"] == "failed"]
    withdrawn = rows.read(_COLUMNS, pc.field("status") == WITHDRAWN).to_pylist()
    past, concluded = _Past(runs), list(filter(is_concluded, runs))
    seen_by = concluded[-1] if concluded else None
    candidates = past.failures(failed_rows)
    scenes = {row["scene"] for row in troubled} | {scene for scene, _ in candidates}
    of_troubled = rows.of_scenes([*DATING_COLUMNS, "label", "status", "run"], scenes)
    last_good = _last_good_runs(of_troubled)

    failures: dict[str, Case] = {}
    for (scene, label), each in sorted(candidates.items(), key=lambda item: item[1].since):
        good = last_good[scene]
        # Input that any method has since read is no longer bad.
        mended_in = max(good.values(), default="") if each.is_bad_input else good.get(label, "")
        if mended_in <= each.last_seen:
            failures.setdefault(scene, Case(scene, each.error, each.since))

    gone, labels = past.orphans(), seen_by.settings if seen_by else {}
    doubtful = [
        row
        for row in troubled
        if row["status"] == "ok"
        and (row["scene"], row["label"]) not in gone
        and (row["label"] in labels or row["run"] >= max(last_good[row["scene"]].values()))
    ]
    without_result = {(row["scene"], row["label"]) for row in failed_rows}
    earlier = concluded[-2].failures if len(concluded) > 1 and seen_by is runs[-1] else ()
    excused = scenes - failures.keys() - {row["scene"] for row in doubtful}
    set_back = failures.keys() - {scene for scene, _ in without_result}
    return Standing(
        of_troubled,
        seen_by,
        list(failures.values()),
        _by_code(doubtful, doubted_since),
        past.files(lambda run: run.unpaired),
        past.files(lambda run: run.unsupported),
        _by_scene({result: gone[result] for result in gone.keys() - without_result}),
        _by_scene(past.results(lambda run: run.kept)),
        list(
            {
                row["scene"]: Case(row["scene"], row["error"], row["run"]) for row in withdrawn
            }.values()
        ),
        sorted({failure.scene for failure in earlier} - failures.keys()),
        dict.fromkeys(sorted(excused))
        | {scene: failures[scene].message for scene in sorted(set_back)},
    )


class _Past:
    def __init__(self, runs: Sequence[RunSummary]) -> None:
        self._runs, self._whole, scenes = runs, set(), None
        for run in filter(is_concluded, runs):
            # Release 0.1 does not say. A run that found no fewer scenes left none out.
            no_fewer = scenes is not None and run.scenes + len(run.orphans) >= scenes
            if no_fewer if run.is_whole is None else run.is_whole:
                self._whole.add(run.run)
            scenes = run.scenes

    def failures(self, failed_rows: Sequence[Row]) -> dict[tuple[str, str], _Failure]:
        """By scene and label: all that no later run has seen to be gone."""
        waiting = sorted(failed_rows, key=lambda row: row["run"], reverse=True)
        standing: dict[tuple[str, str], _Failure] = {}

        def admit(until: str | None) -> None:
            while waiting and (until is None or waiting[-1]["run"] <= until):
                row = waiting.pop()
                result, run = (row["scene"], row["label"]), row["run"]
                since = standing[result].since if result in standing else run
                standing[result] = _Failure(row["error"] or "", since, run, row["bad_input"])

        for run in self._runs:
            admit(run.run)
            listed = {(scene, label): error for scene, label, error in run.failures}
            for orphan in run.orphans:
                standing.pop(orphan, None)
            if run.run in self._whole:
                for result in [each for each in standing if each[1] in run.settings]:
                    if result not in listed:
                        del standing[result]
            for result, error in listed.items():
                known = standing.get(result) or _Failure(error, self._since(run), run.run)
                standing[result] = known._replace(error=error, last_seen=run.run)
        admit(None)
        return standing

    def files(self, of: Callable[[RunSummary], Mapping[str, str]]) -> list[Case]:
        """Every run pairs the whole archive, so the last that concluded has them all."""
        cases: dict[str, Case] = {}
        for run in filter(is_concluded, self._runs):
            since = self._since(run)
            cases = {
                key: Case(key, why, cases[key].since if key in cases else since)
                for key, why in of(run).items()
            }
        return list(cases.values())

    def orphans(self) -> dict[tuple[str, str], str]:
        return self.results(lambda run: run.orphans, lambda run: run.orphans if run.pruned else ())

    def results(
        self,
        of: Callable[[RunSummary], Iterable[tuple[str, str]]],
        removed: Callable[[RunSummary], Iterable[tuple[str, str]]] = lambda _: (),
    ) -> dict[tuple[str, str], str]:
        """The run that first listed each. A run over a part of the archive can only add some."""
        found: dict[tuple[str, str], str] = {}
        for run in filter(is_concluded, self._runs):
            since = self._since(run)
            listed = {result: found.get(result, since) for result in of(run)}
            found = listed if run.run in self._whole else found | listed
            for result in removed(run):
                del found[result]
        return found

    def _since(self, run: RunSummary) -> str:
        """What the oldest record lists may be older still."""
        return LONG_AGO if run is self._runs[0] and run_number(run.run) > 1 else run.run


def _last_good_runs(rows: pa.Table) -> dict[str, dict[str, str]]:
    """By scene and label."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows.select(["scene", "label", "status", "run"]).to_pylist():
        if row["status"] == "ok":
            found[row["scene"]][row["label"]] = row["run"]
    return found


def _by_code(rows: Iterable[Row], doubted_since: Mapping[str, str]) -> dict[str, list[Case]]:
    cases: dict[str, dict[str, Case]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: row["run"]):
        scene, offset = row["scene"], row["offset_px"]
        since = min(doubted_since.get(scene, row["run"]), row["run"])
        for code in row["doubts"]:
            detail = f"by {figure(offset, 10)} pixels" if code == "misaligned" and offset else ""
            cases[code].setdefault(scene, Case(scene, detail, since))
    return {code: list(by_scene.values()) for code, by_scene in cases.items()}


def _by_scene(results: Mapping[tuple[str, str], str]) -> list[Case]:
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for (scene, label), since in sorted(results.items()):
        labels[scene][label] = since
    return [Case(scene, ", ".join(own), min(own.values())) for scene, own in labels.items()]
