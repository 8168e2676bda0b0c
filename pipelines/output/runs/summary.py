"""What a run did: returned to the caller, and stored as `runs/<run>.json`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pipelines.output.ledger.table import Row


class Failure(NamedTuple):
    scene: str
    label: str
    error: str


class Orphan(NamedTuple):
    scene: str
    label: str


@dataclass
class Delivery:
    """When a camera or a satellite has brought new scenes."""

    last_at: str
    scenes: int = 0
    """In this run."""
    missed: int = 0
    """The runs since, in which others did."""
    gaps: list[int] = field(default_factory=list)
    """How many it had missed before each of its last deliveries."""
    hours: list[float] = field(default_factory=list)
    """Between those."""
    is_named: bool = False
    """Whether it is a camera. A satellite or a folder is watched once it has delivered twice."""


@dataclass
class Tally:
    """Counts of one camera's scenes in a run."""

    fused: int = 0
    """Or scored."""
    doubtful: int = 0
    """Among those."""
    failed: int = 0
    """With the bad input of earlier nights."""


@dataclass
class RunSummary:
    """Counts are of results: one for each scene and label."""

    run: str = ""
    status: str = "running"
    """`running`, then `ok`, `failed`, `interrupted` or `dry-run`."""
    error: str | None = None
    """What ended the run early. Without one, too many scenes failed, or pruning was refused."""
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    input: str = ""
    output: str = ""
    task: str = ""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By label."""
    metrics: tuple[str, ...] = ()
    scenes: int = 0
    current: int = 0
    stale: dict[str, int] = field(default_factory=dict)
    """By cause, as planned."""
    fused: int = 0
    scored: int = 0
    """Results whose image was current, and that only gained metrics."""
    with_warnings: int = 0
    failures: list[Failure] = field(default_factory=list)
    unpaired: dict[str, str] = field(default_factory=dict)
    ignored: int = 0
    orphans: list[Orphan] = field(default_factory=list)
    """Results whose sources are gone."""
    pruned: int = 0
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""
    unsupported: dict[str, str] = field(default_factory=dict)
    """Files that may hold sources, and why they are not read."""
    kept: list[Orphan] = field(default_factory=list)
    """Current results that have lost some of their sources, and would be worse if fused again."""
    doubtful: int = 0
    """Results with doubts, of this run or of an earlier one."""
    doubts: dict[str, int] = field(default_factory=dict)
    """By cause."""
    doubts_by_camera: dict[str, dict[str, int]] = field(default_factory=dict)
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    """By camera or satellite."""
    silent: list[str] = field(default_factory=list)
    """Those that delivered before, and are overdue."""
    partnerless: dict[str, int] = field(default_factory=dict)
    """How many of a camera's new files have no partner."""
    withdrawn: list[Failure] = field(default_factory=list)
    """Results that should never have been made, and why."""
    waiting: dict[str, str] = field(default_factory=dict)
    """Scenes that a recorder is still writing a file of, and which file that is."""
    by_camera: dict[str, Tally] = field(default_factory=dict)
    is_whole: bool | None = None
    """Whether it was to look at every scene. Release 0.1 does not say."""
    events: int = 0
    """In `events.parquet`, of all nights."""
    new_events: int = 0
    """Those that no earlier run has told of."""
    events_by_camera: dict[str, int] = field(default_factory=dict)
    """The new ones. Clips without a camera are under the empty name."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What could not be looked at, and why. Files and folders among it are `unpaired` too."""
    prune_refusal: str | None = None
    """Why `--prune` deleted nothing."""
    left: int = 0
    """Stale results that it had no time for; in a dry run, all of them."""
    left_seconds: float = 0
    """About how long those will take."""

    @property
    def failed_scenes(self) -> int:
        return len({failure.scene for failure in self.failures})

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] = round(time.perf_counter() - started, 3)

    def count(self, row: Row, *, only_scored: bool) -> None:
        if row["status"] == "failed":
            self.failures.append(Failure(row["scene"], row["label"], row["error"]))
        elif only_scored:
            self.scored += 1
        else:
            self.fused += 1
            self.with_warnings += bool(row["warnings"])
