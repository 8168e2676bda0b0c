"""Seeded sequences of nights that go wrong: `python -m benchmarks.sequences [COUNT [FIRST]]`.

Each mixes edits, unmounted folders, kills, a full disk, damage, early stops, pruning and an upgrade
with a correction. No run may lose a result whose sources still exist, and in the end the output
must be that of one fresh run.
"""

import errno
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.common import Targets
from fusion import NightfuseError
from pipelines import fuse_archive
from pipelines.cluster import stage
from pipelines.fuse import backlog, job
from pipelines.fuse.worker import SceneWorker
from pipelines.output import writing
from pipelines.output.ledger import ledger
from pipelines.output.ledger.table import Row
from pipelines.output.runs.summary import RunSummary
from pipelines.plan import corrections
from pipelines.storage import LocalStore, Store, local

CAMERAS = ("gate", "yard")
DAYS = ("2026-03-01", "2026-03-02", "2026-03-03")
USUAL = {"method": "average", "metrics": "en", "register": "none", "executor": "inline"}
OPTIONS: list[dict[str, Any]] = [
    *({"stop_after": f"{hours}h"} for hours in (0, 0.5, 1)),
    {"range": {"infrared": (0, 99)}},
    {"format": "jpeg"},
    {"metrics": "en,sd"},
    {"only": "gate/*"},
    {"since": DAYS[1]},
    {"force": True},
]
_DAMAGED = ("metrics.parquet", f"fused/average/gate/{DAYS[0]}/a.png")
_OF_ONE_RUN = ("run", "seconds", "output_version", "recipe")  # That names the metrics of its night.
_SECONDS_PER_SCENE = 1800
_FAULT = "the release before the upgrade got it wrong"


class Killed(BaseException):
    pass


class Site:
    """Each camera has a disk of its own, which is mounted in the input."""

    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.input, self.disks = folder / "in", Store.at(folder / "disks")
        self.output, self._chance = Store.at(folder / "out"), chance
        self.options: dict[str, Any] = dict(USUAL)
        self.told: list[str] = []
        self.lost: set[str] = set()
        self.is_upgraded, self.clock = False, 0
        self._manifest = self.input / "pairs.csv"
        self.input.mkdir()
        for camera in CAMERAS:
            for day in DAYS[:2]:
                self._write(f"{camera}/{day}")
        self.mount()
        if chance.random() < 0.3:
            self.options["manifest"] = str(self._manifest)

    def run(self, trouble: Callable[[], Any] = ExitStack) -> None:
        chosen = self._chance.sample(OPTIONS, self._chance.randint(0, 2))
        options = {key: value for each in chosen for key, value in each.items()}
        options["prune"] = self._chance.random() < 0.6
        self.told.append(str(options))
        before = self._results()
        with trouble(), suppress(NightfuseError):
            self.fuse(**options)
        if "lease.json" in self.output.list():
            self.output.publish("lease.json", b'{"seconds": 0}')  # It has run out.
        images = {key.rpartition(".")[0] for key in self.output.list("fused")}
        good = {row["scene"] for row in self.rows() if row["status"] == "ok"}
        for scene in before.keys() & self._scenes().keys():
            if f"fused/average/{scene}" not in images or (before[scene] and scene not in good):
                self.lost.add(scene)

    def kill(self) -> None:
        self.run(lambda: _dying_after(self._chance.randint(1, 14)))

    def fill_disk(self) -> None:
        self.run(lambda: _full_after(self._chance.randint(0, 10)))

    def write(self) -> None:
        self._write(f"{self._chance.choice(CAMERAS)}/{self._chance.choice(DAYS)}")

    def remove(self) -> None:
        """Each camera keeps its second day."""
        folder = f"{self._chance.choice(CAMERAS)}/{self._chance.choice(DAYS[::2])}"
        roles = self._chance.choice([["ir"], ["ir", "vis"]])
        self.disks.delete_all([f"{folder}/{role}/a.png" for role in roles])

    def unmount(self) -> None:
        """A run then finds an empty folder, a dead link, or nothing."""
        point = self.input / self._chance.choice(CAMERAS)
        _clear(point)
        self._chance.choice([point.mkdir, lambda: point.symlink_to("nowhere"), lambda: None])()
        self.run()

    def mount(self) -> None:
        for camera in CAMERAS:
            _clear(self.input / camera)
            (self.input / camera).symlink_to(self.disks.locate(camera))

    def damage(self) -> None:
        """Not a killed run's image that has no row: overwritten, that would be somebody's file."""
        ours = {_DAMAGED[0], *(row["output"] or row["kept_output"] for row in self.rows())}
        if (key := self._chance.choice(_DAMAGED)) in ours & self.output.list().keys():
            self.output.delete(key)
            if self._chance.random() < 0.5:
                self.output.publish(key, b"spoilt")

    def upgrade(self) -> None:
        if not self.is_upgraded:
            revision, self.is_upgraded = corrections.present_revision() + 1, True
            mending = corrections.Correction(revision, _FAULT, lambda _, r: _FAULT in r["warnings"])
            corrections.CORRECTIONS.append(mending)

    def fuse(self, output: Store | None = None, **options: Any) -> RunSummary:
        lines = (f"{scene},{','.join(keys)}\n" for scene, keys in self._scenes().items())
        self._manifest.write_text("scene,infrared,visible\n" + "".join(lines))
        return fuse_archive(self.input, (output or self.output).url, **self.options | options)

    def rows(self, output: Store | None = None) -> list[Row]:
        store = output or self.output
        with suppress(NightfuseError):  # A spoilt table without a history is somebody's file.
            return ledger.Ledger(store, store.list()).table.to_pylist()
        return []

    def ends_like_a_fresh_run(self) -> bool:
        self.mount()
        self.upgrade()
        while self.fuse(prune_anyway=True, metrics="en,sd").left:
            pass
        self.fuse(fresh := Store.at(f"{self.output.url}-fresh"), metrics="en,sd")
        content, rows, files = self._content(self.output), self.rows(), self.output.list()
        self.output.delete("metrics.parquet")
        return (
            content == self._content(fresh)
            and all(row["output_version"] == files[row["output"]].version for row in rows)
            and not self.fuse(metrics="en,sd").fused
            and self.rows() == rows
        )

    def _content(self, output: Store) -> object:
        """Less what tells one run from another."""
        keys = [key for key in output.list() if not key.startswith(("runs/", "history/"))]
        rows = [  # A fingerprint's second part names the release, which a sound result outlasts.
            row | dict.fromkeys(_OF_ONE_RUN) | {"fingerprint": row["fingerprint"].split("-")[0]}
            for row in self.rows(output)
        ]
        return rows, {key: key.startswith("fused/") and output.read(key) for key in keys}

    def _results(self) -> dict[str, bool]:
        """For each scene with an image, whether its row is of that one: a killed run's has none."""
        files = self.output.list("fused")
        return {
            row["scene"]: files[key].version == row["output_version"]
            for row in self.rows()
            if (key := row["output"] or row["kept_output"]) in files
        }

    def _scenes(self) -> dict[str, list[str]]:
        """Those whose sources exist, within reach or not."""
        files, folders = self.disks.list(), (f"{c}/{day}" for c in CAMERAS for day in DAYS)
        pairs = {f"{each}/a": [f"{each}/ir/a.png", f"{each}/vis/a.png"] for each in folders}
        return {scene: keys for scene, keys in pairs.items() if files.keys() >= set(keys)}

    def _write(self, folder: str) -> None:
        picture = _picture(self._chance.randrange(3))
        for role in ("ir", "vis"):
            self.disks.publish(f"{folder}/{role}/a.png", picture)


_EVENTS = {
    Site.run: 4,
    Site.kill: 3,
    Site.fill_disk: 1,
    Site.write: 2,
    Site.remove: 2,
    Site.unmount: 3,
    Site.mount: 2,
    Site.damage: 1,
    Site.upgrade: 1,
}


def live_through(seed: int) -> tuple[Site, bool]:
    """The site after that sequence, and whether it ended like a fresh run."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder, _made_up(site := Site(Path(folder), chance)):
        events = chance.choices(list(_EVENTS), list(_EVENTS.values()), k=chance.randint(3, 8))
        for event in (Site.run, *events):
            site.told.append(event.__name__)
            event(site)
        return site, site.ends_like_a_fresh_run()


@contextmanager
def _made_up(site: Site) -> Iterator[None]:
    """A clock by which scenes are slow, a release that gets some wrong, and no report."""

    def publish(worker: SceneWorker, *arguments: Any) -> Row:
        row, site.clock = usual(worker, *arguments), site.clock + _SECONDS_PER_SCENE
        is_wrong = not site.is_upgraded and DAYS[2] not in row["scene"]
        return row | {"warnings": [*row["warnings"], *[_FAULT] * is_wrong]}

    usual, clock = SceneWorker._publish, SimpleNamespace(time=lambda: site.clock)
    changes: list[tuple[Any, str, Any]] = [
        *((module, "time", clock) for module in (job, backlog, stage)),
        (SceneWorker, "_publish", publish),
        (corrections, "CORRECTIONS", list(corrections.CORRECTIONS)),
        (job, "_report", lambda _: None),
        (ledger, "_RUNS_KEPT", 1),
        (writing, "_RECORD_EVERY_SECONDS", 0),
    ]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        yield


def _failing_after(
    calls: Iterator[int], allowed: int, operation: Callable[..., Any], error: BaseException
) -> Callable[..., Any]:
    def attempt(*arguments: Any) -> Any:
        if next(calls) >= allowed:
            raise error
        return operation(*arguments)

    return attempt


@contextmanager
def _dying_after(writes: int) -> Iterator[None]:
    """No later write or deletion happens, however the run tries to tidy up."""
    calls = count()
    with ExitStack() as stack, suppress(Killed):
        for name in ("publish", "publish_file", "swap", "delete"):
            mortal = _failing_after(calls, writes, getattr(LocalStore, name), Killed())
            stack.enter_context(patch.object(LocalStore, name, mortal))
        yield


@contextmanager
def _full_after(writes: int) -> Iterator[None]:
    error = OSError(errno.ENOSPC, "No space left on device")
    with patch.object(local, "_replace", _failing_after(count(), writes, local._replace, error)):
        yield


def _clear(point: Path) -> None:
    with suppress(FileNotFoundError):
        point.unlink() if point.is_symlink() else point.rmdir()


@cache
def _picture(seed: int) -> bytes:
    noise = np.random.default_rng(seed).integers(0, 256, (4, 4), np.uint8)
    return cv2.imencode(".png", cv2.resize(noise, (12, 12)))[1].tobytes()


def main(sequences: int = 1000, first: int = 0) -> None:
    targets, unlike, losing = Targets(), 0, 0
    for seed in range(first, first + sequences):
        site, is_like = live_through(seed)
        unlike, losing = unlike + (not is_like), losing + bool(site.lost)
        if site.lost or not is_like:
            print(f"seed {seed} lost {sorted(site.lost)}, ended well: {is_like}; {site.told}")
    print(f"{sequences:,} sequences from seed {first}, in {time.process_time():.0f} s")
    targets.at_most("sequences that do not end like a fresh run", unlike, 0)
    targets.at_most("sequences that lose a result whose sources exist", losing, 0)
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
