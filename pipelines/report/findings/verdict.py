"""Whether all is well, in one line."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pipelines.output.runs.deliveries import WHOLE_ARCHIVE, origins_of
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.standing import Standing
from pipelines.report.findings.unusual import Finding
from pipelines.report.findings.wording import counted, listed


class Verdict(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    headline: str


def verdict_on(run: RunSummary | None, standing: Standing, drifts: Sequence[Finding]) -> Verdict:
    """New events come first, unless something has failed."""
    tone, headline = _on_the_run(run, standing, drifts)
    if not (run and run.new_events):
        return Verdict(tone, headline)
    cameras = sorted(filter(None, run.events_by_camera))
    events = counted(run.new_events, "new event") + (f" at {listed(cameras)}" if cameras else "")
    return Verdict(tone, f"{headline}. {events}" if tone == "bad" else f"{events}. {headline}")


def _on_the_run(run: RunSummary | None, standing: Standing, drifts: Sequence[Finding]) -> Verdict:
    if run is None:
        return Verdict("warn", "No run is on record")
    if run.status == "running":
        return Verdict("warn", "The run has not finished: it is under way, or was killed")
    if run.status not in ("ok", "failed"):
        return Verdict("bad", "The run was interrupted")
    if run.error:
        has_begun = run.fused or run.scored or "work" in run.seconds
        how = "stopped on an error" if has_begun else "could not start"
        return Verdict("bad", f"The last run failed: it {how}")
    if run.prune_refusal:
        return Verdict("bad", run.prune_refusal)

    problems = list(_problems(run, standing, drifts))
    if failed := len(standing.failures):
        is_of_this_run = run.failed_scenes == failed <= run.scenes
        share = f"{failed:,} of {counted(run.scenes, 'scene')}"
        problems.insert(0, f"{share if is_of_this_run else counted(failed, 'scene')} failed")
        is_allowed = run.status == "ok" and is_of_this_run  # By --max-failures.
        return Verdict("warn" if is_allowed else "bad", "; ".join(problems))
    if problems:
        tone: Literal["warn", "bad"] = "bad" if run.status == "failed" else "warn"
        return Verdict(tone, f"Nothing failed, but {'; '.join(problems)}")
    if run.status == "failed":
        return Verdict("bad", "The last run failed")
    if run.fused or run.scored:
        return Verdict("good", "All went well")
    if run.waiting:
        waiting = counted(len(run.waiting), "scene")
        return Verdict("good", f"Nothing new, but for {waiting} that a recorder is still writing")
    if standing.orphans:
        return Verdict("good", f"Nothing new; {_gone(len(standing.orphans))}")
    return Verdict("good", "Nothing new: every result is current")


def _gone(scenes: int) -> str:
    return f"the sources of {counted(scenes, 'scene')} have gone"


def _problems(run: RunSummary, standing: Standing, drifts: Sequence[Finding]) -> Iterator[str]:
    if alone := list(run.partnerless):
        yield f"{listed(alone)} {'has' if len(alone) == 1 else 'have'} files without a partner"
    if run.silent:
        yield f"{listed(run.silent)} {'is' if len(run.silent) == 1 else 'are'} silent"
    if doubtful := len(standing.doubtful):
        # Clips whose other sensor has stopped are doubtful, and not unpaired.
        cameras = sorted(set(origins_of(standing.rows_of(standing.doubtful)).to_pylist()))
        whose = "" if WHOLE_ARCHIVE in cameras else f" of {listed(cameras)}"
        yield f"{counted(doubtful, 'scene')}{whose} {'is' if doubtful == 1 else 'are'} doubtful"
    if gone := sum(case.since == run.run for case in standing.orphans):
        yield _gone(gone)
    if withdrawn := len(standing.withdrawn):
        yield f"{counted(withdrawn, 'scene')} {'is' if withdrawn == 1 else 'are'} withdrawn"
    if drifts:
        changed = sum(drift.camera is not None for drift in drifts)
        yield f"{counted(changed, 'camera')} changed" if changed else "the metrics have moved"
    if run.left:
        yield f"{counted(run.left, 'stale result')} had to wait for a later run"
    if run.skipped:
        yield f"{listed(list(run.skipped))} had to be skipped"
    elif not alone and (new := sum(case.since == run.run for case in standing.unpaired)):
        yield f"{counted(new, 'new file')} could not be paired"
    if new := sum(case.since == run.run for case in standing.unsupported):
        yield f"{counted(new, 'new file')} could not be read"
