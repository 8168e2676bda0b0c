"""Faults of a camera over time, planted in a real pair of clips, for `benchmarks.health`."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import av

from benchmarks.common import data_set
from fusion.methods.classic.pixelwise import Average
from fusion.quality.health import Doubt
from fusion.sources.source import Image
from pipelines.archive.describing import describe_files
from pipelines.config.jobs import SceneConfig
from pipelines.scenes.interface import Request
from pipelines.scenes.media import open_scene
from pipelines.storage import File, Store

_QUALITIES = (18, 28)  # x264's rate factor: nearly lossless, and a thrifty recorder.


def clip_trials() -> Iterator[tuple[str, bool]]:
    """The kind of each trial, and whether it was doubted as that kind should be."""
    live = [_decoded(path) for path in sorted(data_set("m3svd-video").rglob("*.mp4"))]
    count = len(live[0])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fused = _encoded(
            [a // 2 + b // 2 for a, b in zip(*live, strict=True)], folder / "f.mp4", 18
        )
        for quality in _QUALITIES:
            sound = [_encoded(clip, folder / f"{n}.mp4", quality) for n, clip in enumerate(live)]
            yield "untouched", bool(_doubts(sound, fused))
            for source, start in product(range(2), (0, count // 2)):
                files, path = list(sound), folder / "planted.mp4"
                held = [live[source][min(number, start)] for number in range(count)]
                files[source] = _encoded(held, path, quality)
                yield "frozen", Doubt.FROZEN in _doubts(files, fused)
                if start:
                    files[source] = _encoded(live[source][:start], path, quality)
                    yield "half missing", Doubt.INCOMPLETE in _doubts(files, fused)


def _doubts(files: Sequence[File], fused: File) -> frozenset[Doubt]:
    stores = [Store.at(str(file)) for file in files]
    clips = open_scene(describe_files(stores, SceneConfig().source_options), None)
    return (
        clips.rendering(Request("average", Average(Average.Settings()), None, ()))
        .check(fused)
        .doubts
    )


def _decoded(path: Path) -> list[Image]:
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]


def _encoded(frames: Sequence[Image], path: Path, quality: int) -> File:
    """With a key frame each second, as recorders have."""
    with av.open(str(path), "w") as container:
        options = {"crf": str(quality), "preset": "superfast", "g": "30", "threads": "1"}
        stream = container.add_stream("libx264", 30, options)
        stream.height, stream.width = frames[0].shape
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    return File.at(Store.at(str(path)))
