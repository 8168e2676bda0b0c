"""Planning huge archives: `python -m benchmarks.planning --against CHECKOUT_OF_0.2`.

One is of a million plain pairs, of which one in a hundred has a source that changed. The other is
of a recorder's 100,000 segments, on a night with nothing new. The listings are made up on the fly,
with keys and ETags as long as real ones. The table is real, and on disk. Times are the processor's.
It imports only what release 0.2 has too, so that the same is measured there.
"""

import argparse
import hashlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import Targets
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.calibrating import Camera  # Where release 0.2 has it too.
from pipelines.fuse.fusing import plan_fusing
from pipelines.fuse.job import make_plan
from pipelines.fuse.worker import SceneWorker
from pipelines.output.output import Output
from pipelines.storage import LocalStore, Store, Stored

SIZES = {"pairs": 1_000_000, "segments": 100_000}
_MOST_TIME = {"pairs": 2, "segments": 1}
"""As a share of release 0.2's."""
_ROWS_AT_ONCE = 50_000
_PICTURE_BYTES = 400_000
_CAMERAS = 50


def _scenes(kind: str, size: int) -> Iterator[tuple[str, str]]:
    """Each one's folder and stem."""
    for number in range(size) if kind == "pairs" else ():
        yield f"camera{number % _CAMERAS:02}/2026-{number // 5000:03}", f"frame_{number:07}"
    for number in range(size // 2) if kind == "segments" else ():
        start = datetime(2026, 1, 1) + timedelta(minutes=5 * (number // _CAMERAS))
        yield f"camera{number % _CAMERAS:02}/{start:%Y-%m-%d}", f"{start:%Y%m%d_%H%M%S}"


def _stored(content: str) -> Stored:
    etag = hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()
    return Stored(etag, _PICTURE_BYTES + len(content))


def _result(kind: str, scene: str) -> str:
    return f"fused/sr/{scene}{'.png' if kind == 'pairs' else '.mp4'}"


@dataclass(frozen=True)
class _Sources(LocalStore):
    kind: str = ""
    size: int = 0
    is_tonight: bool = False

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        first, second = (".png", ".jpg") if self.kind == "pairs" else (".mp4", ".mp4")
        is_edited = self.is_tonight and self.kind == "pairs"
        for number, (day, stem) in enumerate(_scenes(self.kind, self.size)):
            edit = "edited" if is_edited and number % 100 == 0 else ""
            for key in (f"{day}/ir/{stem}{first}", f"{day}/vis/{stem}{second}"):
                yield key, _stored(key + edit)


@dataclass(frozen=True)
class _Results(LocalStore):
    kind: str = ""
    size: int = 0

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        yield from super()._walk(folder)
        for day, stem in _scenes(self.kind, 0 if folder else self.size):
            yield (key := _result(self.kind, f"{day}/{stem}")), _stored(key)


def _plan(folder: str, kind: str, size: int, *, is_tonight: bool) -> tuple[Any, Any]:
    class Config(FuseConfig):
        @property
        def input_store(self) -> Store:
            return _Sources(self.input, kind=kind, size=size, is_tonight=is_tonight)

        @property
        def output_store(self) -> Store:
            return _Results(self.output, kind=kind, size=size * is_tonight)

    output = Output(Config(input=f"{folder}/in", output=f"{folder}/out", method=("sr",)))
    return make_plan(plan_fusing, output), output


def write_last_night(folder: str, kind: str, size: int) -> None:
    (plan, output), random = _plan(folder, kind, size, is_tonight=False), np.random.default_rng(0)
    maker, metrics, surveys = SceneWorker.of(plan, output), output.summary.metrics, {}

    def row(scene: Any, step: Any) -> dict[str, Any]:
        if scene.camera and scene.camera not in surveys:
            digest = Camera.of(scene, plan.recipes[0]).digest
            surveys[scene.camera] = output.surveys.next_key(scene.camera, digest, "", False, "abc")
            output.store.publish(surveys[scene.camera], b"")
        key, step = _result(kind, scene.name), step._replace(camera_key=surveys.get(scene.camera))
        image = {"output": key, "output_version": _stored(key).version}
        figures = dict(zip(("seconds", *metrics), random.random(len(metrics) + 1), strict=True))
        facts = {"width": 640, "height": 512, "scored": metrics, "doubts": []}
        return maker.row(scene, step) | image | facts | figures

    for first in range(0, len(plan.stale), _ROWS_AT_ONCE):
        works = plan.stale[first : first + _ROWS_AT_ONCE]
        output.ledger.append(output.summary.run, [row(scene, *steps) for scene, steps in works])
    output.ledger.commit()


def plan_tonight(folder: str, kind: str, size: int) -> None:
    """Prints the seconds, and the peak of this process's memory in GB."""
    started = time.process_time()
    summary = _plan(folder, kind, size, is_tonight=True)[1].summary
    seconds = time.process_time() - started
    changed = len(range(0, size, 100))
    assert summary.stale == ({"sources changed": changed} if kind == "pairs" else {})
    assert summary.current == (size - changed if kind == "pairs" else size // 2)
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)


def measure(checkout: Path, kind: str, size: int) -> list[float]:
    """With that checkout's code, and each night in a process of its own."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    with tempfile.TemporaryDirectory() as folder:
        for night in ("write_last_night", "plan_tonight"):
            program = f"import runpy; runpy.run_path({__file__!r})[{night!r}]{folder, kind, size}"
            command = [sys.executable, "-c", program]
            printed = subprocess.check_output(command, cwd=checkout, env=environment, text=True)
    return [float(figure) for figure in printed.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the archives' full sizes")
    parser.add_argument("--against", type=Path, help="a checkout of release 0.2, to run as well")
    options, targets = parser.parse_args(), Targets()
    for kind, full_size in SIZES.items():
        size = round(full_size * options.share)
        seconds, gigabytes = measure(Path(__file__).parent.parent, kind, size)
        print(f"{size:,} {kind}: {seconds:.1f} s and {gigabytes:.2f} GB")
        if options.against:
            theirs, gigabytes = measure(options.against, kind, size)
            print(f"release 0.2 takes {theirs:.1f} s and {gigabytes:.2f} GB")
            targets.at_most(f"{kind}, as a share of its time", seconds / theirs, _MOST_TIME[kind])
    targets.exit()


if __name__ == "__main__":
    main()
