"""What events add to a run, and what --only-events costs beside ffmpeg, in processor time.

    python -m benchmarks.event_cost [share] [excerpts]

It needs the `ffmpeg` program. A 1080p night is made of two pieces of five seconds: M3SVD's walker,
and the same stairs without him. Runs are in this process, after a small one has warmed it up.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import numpy as np
import PIL.Image

from benchmarks.common import Targets, data_set
from benchmarks.video import FFMPEG, blended, run_program
from pipelines import fuse_archive
from pipelines.fuse import job
from pipelines.scenes.clips.watching import Stretch

_SIZES = {"infrared": "640:512", "visible": "1920:1080"}
_QUIET, _BUSY = "quiet", "busy"
_MINUTE = [_QUIET] * 12
_VISITED = [*_MINUTE[:4], _BUSY, *_MINUTE[5:]]
_NIGHT = _MINUTE, _VISITED, _VISITED, _MINUTE, _VISITED


def share(folder: Path, targets: Targets) -> None:
    """Timed within one run: two runs differ by more than this share."""
    night, started = _night(folder / "share", [_VISITED]), time.process_time()
    with _timing(Stretch, "watch") as watches, _timing(job, "update_events") as cuts:
        _fused(night, 1)
    watching, cutting = sum(watches), sum(cuts)
    rest = time.process_time() - started - watching - cutting
    print(f"a minute: watching {watching:.1f} s, cutting {cutting:.1f} s, all else {rest:.1f} s")
    targets.at_most("what events add to a run", (watching + cutting) / rest, 0.1)


def excerpts(folder: Path, targets: Targets) -> None:
    night, pieces = _night(folder / "excerpts", _NIGHT), [own for each in _NIGHT for own in each]
    peer = 0.0
    for kind in (_QUIET, _BUSY):  # Equal pieces take ffmpeg equal times.
        thermal, visible = (_piece(folder, role, kind) for role in _SIZES)
        peer += pieces.count(kind) * blended(thermal, visible, folder / "blended.mp4").seconds
    started = time.process_time()
    _fused(night, pieces.count(_BUSY), only_events=True)
    ours = time.process_time() - started
    print(
        f"ffmpeg: {peer / 5 / len(pieces):.2f} cores, --only-events: {ours / 5 / len(pieces):.2f}"
    )
    targets.at_most("--only-events at 5% activity, over ffmpeg", ours / peer, 0.35)


@contextmanager
def _timing(owner: object, name: str) -> Iterator[list[float]]:
    """The processor time of each call."""
    work, seconds = getattr(owner, name), []

    def timed(*arguments: object) -> object:
        started = time.process_time()
        result = work(*arguments)
        seconds.append(time.process_time() - started)
        return result

    with patch.object(owner, name, timed):
        yield seconds


def _fused(night: Path, visits: int, **options: Any) -> None:
    summary = fuse_archive(night / "in", night / "out", executor="inline", **options)
    if summary.failures or summary.events != visits:
        sys.exit(f"{summary.events} events of {visits}, and these failures: {summary.failures}")


def _night(folder: Path, minutes: Iterable[list[str]]) -> Path:
    (folder / "in").mkdir(parents=True)
    for minute, kinds in enumerate(minutes):
        for role in _SIZES:
            listed = folder / "pieces.txt"
            listed.write_text("".join(f"file '{_piece(folder.parent, role, k)}'\n" for k in kinds))
            segment = folder / "in" / f"gate_{role}_2026122522{minute:02d}00.mp4"
            run_program(*FFMPEG, "-f", "concat", "-safe", 0, "-i", listed, "-c", "copy", segment)
    return folder


def _piece(folder: Path, role: str, kind: str) -> Path:
    """As a recorder writes it, with a sensor's noise."""
    if (piece := folder / f"{role}-{kind}.mp4").exists():
        return piece
    [source], looping = (data_set("m3svd-video") / role).glob("*.mp4"), []
    if kind == _QUIET:
        with av.open(source) as clip:
            frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)][::10]
        stairs = np.percentile(frames, 15 if role == "infrared" else 50, axis=0)
        PIL.Image.fromarray(stairs.astype(np.uint8)).save(source := folder / "stairs.png")
        looping = ["-loop", "1"]
    sensor = f"fps=25,crop=640:360,scale={_SIZES[role]},format=yuv420p,noise=c0s=4:c0f=t"
    coding = "-t", 5, "-preset", "veryfast", "-crf", 23, "-g", 50, "-bf", 0
    run_program(*FFMPEG, *looping, "-i", source, "-vf", sensor, *coding, piece)
    return piece


def main() -> None:
    if not shutil.which("ffmpeg"):
        print("Skipped: it needs the program ffmpeg.")
        return
    targets, parts = Targets(), {part.__name__: part for part in (share, excerpts)}
    with tempfile.TemporaryDirectory() as name:
        _fused(_night(Path(name, "first"), [[_QUIET]]), 0, only_events=True)
        for part in sys.argv[1:] or parts:
            parts[part](Path(name), targets)
    targets.exit()


if __name__ == "__main__":
    main()
