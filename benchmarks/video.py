"""What a clip costs beside ffmpeg, and how memory and workers behave as it grows.

    python -m benchmarks.video [speed] [night] [clocks] [memory] [workers]

It needs the `ffmpeg` program. The clips are M3SVD's, enlarged, and played to and fro.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from benchmarks.common import Targets, data_set
from benchmarks.processes import watch_job
from pipelines.cluster import no_progress
from pipelines.config.jobs import SceneConfig
from pipelines.config.video import AUTO
from pipelines.formats.clips import Clip
from pipelines.formats.clips.encoding import PRESET, Coding
from pipelines.fuse.single_scene import fuse_files
from pipelines.storage import File, Store

_RATE, _SECONDS = 25, 30
_SEGMENTS, _SEGMENT_SECONDS = 3, 60
_ASKEW = "rotate=PI/180,crop=600:338:26:8,"  # The thermal's view: turned, narrower and off centre.
FFMPEG = "ffmpeg", "-nostdin", "-y", "-v", "error"


class Usage(NamedTuple):
    seconds: float
    """Of processor time."""
    megabytes: float


def speed(folder: Path, targets: Targets) -> None:
    """`scene`, on two clips that lie on one another."""
    thermal, visible = _recorded(folder, (640, 512), (1920, 1080), _SECONDS)
    result = folder / "fused.mp4"
    _fused(*_recorded(folder / "first", (320, 256), (1920, 1080), 1), result)  # Compiles.
    peer = blended(thermal, visible, folder / "blended.mp4")
    ours = _fused(thermal, visible, result)
    for name, usage in (("ffmpeg", peer), ("nightfuse", ours)):
        print(f"{name}: {usage.seconds / _SECONDS:.2f} cores, {usage.megabytes:.0f} MB")
    targets.at_most("1080p: processor time over ffmpeg's", ours.seconds / peer.seconds, 1.7)
    ratio = result.stat().st_size / visible.stat().st_size
    targets.at_most("bit rate over the visible clip's", ratio, 2)
    small = _fused(thermal, visible, result, "--video-size=1280x720", "--video-fps=12.5")
    print(f"at 1280x720 and 12.5 fps: {small.seconds / _SECONDS:.2f} cores")


def night(folder: Path, targets: Targets) -> None:
    """All of `fuse`, at its dearest: the thermal is askew, and somebody is always passing."""
    _night(_recorded(folder / "first", (320, 256), (1280, 960), 6, _ASKEW), folder / "first", 1)
    _fuse_night(folder / "first")  # Compiles the kernels.
    thermal, visible = clips = _recorded(folder, (640, 512), (1920, 1080), _SEGMENT_SECONDS, _ASKEW)
    _night(clips, folder, _SEGMENTS)
    peer, ours = blended(thermal, visible, folder / "blended.mp4"), _fuse_night(folder)
    theirs, seconds = _SEGMENTS * peer.seconds, _SEGMENTS * _SEGMENT_SECONDS
    print(f"ffmpeg: {theirs / seconds:.2f} cores, {peer.megabytes:.0f} MB")
    print(f"nightfuse: {ours.seconds / seconds:.2f} cores, {ours.megabytes:.0f} MB")
    rows = pq.read_table(folder / "out/metrics.parquet").to_pylist()
    assert all("aligned" in row["mended"] for row in rows)
    assert pq.read_table(folder / "out/events.parquet").num_rows
    targets.at_most("a busy night: processor time over ffmpeg's", ours.seconds / theirs, 1.7)
    targets.at_most("the largest process, GB", ours.megabytes / 1000, 1)


def clocks(folder: Path, targets: Targets) -> None:
    """The real pair of five seconds at 30 fps, with a thermal clip of 10 fps that starts late."""
    thermal, visible = (
        next((data_set("m3svd-video") / role).glob("*.mp4")) for role in ("infrared", "visible")
    )
    config, errors = SceneConfig(method="maximum", metrics=("none",), video_size=(160, 120)), []
    for skipped in (0, 4, 20, 42, 61):
        late = f"trim=start_frame={skipped},framestep=3,setpts=PTS-STARTPTS"
        run_program(*FFMPEG, "-i", thermal, "-vf", late, "-preset", "veryfast", folder / "late.mp4")
        files = str(folder / "late.mp4"), str(visible)
        found = fuse_files(files, str(folder / "f.mp4"), config, no_progress).columns[
            "clock_offset"
        ]
        errors.append(np.inf if found is None else abs(found + skipped / 30))
    targets.at_most("largest error of a clock that was found, in seconds", max(errors), 0.1)


def memory(folder: Path, targets: Targets) -> None:
    peaks = [
        _fused(*_recorded(folder, (160, 128), (320, 180), 60 * minutes), folder / "f.mp4").megabytes
        for minutes in (1, 10)
    ]
    print("one minute: {:.0f} MB, ten minutes: {:.0f} MB".format(*peaks))
    targets.at_most("memory for ten minutes over one's", peaks[1] / peaks[0], 1.1)


def workers(folder: Path, targets: Targets) -> None:
    _recorded(folder / "in", (320, 256), (640, 360), 80)
    seconds = sorted(watch_job(str(folder / "in"), str(folder / "out")).worker_seconds)
    print("processor seconds by worker:", [round(own) for own in seconds])
    targets.at_least("one clip: the second worker's share", sum(seconds[:-1]) / sum(seconds), 0.35)


def _recorded(
    folder: Path, thermal: tuple[int, int], visible: tuple[int, int], seconds: int, view: str = ""
) -> tuple[Path, Path]:
    """As a recorder writes them, with a sensor's noise. Ten seconds repeat."""
    folder.mkdir(parents=True, exist_ok=True)
    for role, (width, height) in (("infrared", thermal), ("visible", visible)):
        [source], loop = (data_set("m3svd-video") / role).glob("*.mp4"), folder / "loop.mp4"
        to_and_fro = "trim=end_frame=125,split[a][b];[b]reverse[c];[a][c]concat"
        own = view if role == "infrared" else ""
        sensor = f"crop=640:360,{own}scale={width}:{height},noise=c0s=4:c0f=t"
        filters = f"{to_and_fro},settb=1/{_RATE},setpts=N,{sensor}"
        coding = f"-r {_RATE} -t {min(seconds, 10)} -preset veryfast -crf 23 -g 50 -bf 0".split()
        run_program(*FFMPEG, "-i", source, "-filter_complex", filters, *coding, loop)
        run_program(
            *FFMPEG,
            "-stream_loop",
            -1,
            "-i",
            loop,
            "-t",
            seconds,
            "-c",
            "copy",
            folder / f"{role}.mp4",
        )
        loop.unlink()
    return folder / "infrared.mp4", folder / "visible.mp4"


def _night(clips: tuple[Path, Path], folder: Path, segments: int) -> None:
    """A minute apart, under the names that a recorder gives them."""
    for clip in clips:
        (own := folder / "in/gate" / clip.stem).mkdir(parents=True)
        for minute in range(segments):
            shutil.copy(clip, own / f"20260101_22{minute:02d}00.mp4")


def _fuse_night(folder: Path, *flags: str) -> Usage:
    """In local processes, since the time of Ray's would not be counted."""
    command = sys.executable, "-m", "nightfuse", "fuse", "--executor=processes"
    return run_program(*command, folder / "in", folder / "out", *flags)


def _fused(thermal: Path, visible: Path, result: Path, *flags: str) -> Usage:
    return run_program(
        sys.executable, "-m", "nightfuse", "scene", thermal, visible, "-o", result, *flags
    )


def blended(thermal: Path, visible: Path, result: Path) -> Usage:
    index = Clip(File.at(Store.at(str(visible)))).index
    coding = Coding.of(index, np.arange(len(index.stamps)), AUTO)
    settings = coding.settings[0].replace("keyint=infinite", f"keyint={coding.frames}")
    inputs = (word for file in (thermal, visible) for word in ("-threads", 1, "-i", file))
    blend = "-filter_complex", "[0]scale=1920:1080[t];[1][t]blend=c0_mode=average"
    encoder = "-c:v", "libx264", "-preset", PRESET, "-x264-params", settings
    return run_program(*FFMPEG, "-filter_complex_threads", 1, *inputs, *blend, *encoder, result)


def run_program(*words: object) -> Usage:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words[0]} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    if not shutil.which("ffmpeg"):
        print("Skipped: it needs the program ffmpeg.")
        return
    targets = Targets()
    parts = {part.__name__: part for part in (speed, night, clocks, memory, workers)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), targets)
    targets.exit()


if __name__ == "__main__":
    main()
