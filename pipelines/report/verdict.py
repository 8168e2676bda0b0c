"""Whether the last run was good, in one line."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pipelines.output.summary import RunSummary
from pipelines.report.unusual import Finding
from pipelines.report.wording import counted


class Verdict(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    headline: str


def verdict_on(run: RunSummary | None, drifts: Sequence[Finding], newly_unpaired: int) -> Verdict:
    if run is None:
        return Verdict("warn", "No run is on record")
    if run.status == "running":
        return Verdict("warn", "The run has not finished: it is under way, or was killed")
    if run.status not in ("ok", "failed"):
        return Verdict("bad", "The run was interrupted")
    failed = run.failed_scenes
    if run.error or (run.status == "failed" and not failed):
        return Verdict("bad", "The run stopped on an error")
    if failed:
        headline = f"{failed:,} of {counted(max(run.scenes, failed), 'scene')} failed"
        return Verdict("bad" if run.status == "failed" else "warn", headline)
    if drifts:
        cameras = sum(drift.camera is not None for drift in drifts)
        changed = f"{counted(cameras, 'camera')} changed" if cameras else "the metrics have moved"
        return Verdict("warn", f"Nothing failed, but {changed}")
    if newly_unpaired:
        files = counted(newly_unpaired, "new file")
        return Verdict("warn", f"Nothing failed, but {files} could not be paired")
    if run.fused or run.scored:
        return Verdict("good", "All went well")
    return Verdict("good", "Nothing new: every result is current")
