"""Joining groups of frames into one MP4, with the times and the sound of their source."""

import heapq
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av

from fusion.engine.tiles import Shape
from pipelines.formats.clips.clip import Clip, packets_of

_PLAYED_AS_THEY_ARE = ("aac", "mp3", "opus")
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MOST_BITS_PER_CHANNEL = 48_000
_FAR_SECONDS = 10
_FINEST_TIME_BASE = Fraction(1, 90_000)


def join_groups(groups: Iterable[bytes], stamps: Sequence[int], source: Clip, file: Path) -> Shape:
    """Nothing is encoded again. The frames get `stamps` of the source's, and end as it does.

    Returns their shape.
    """
    index, groups = source.index, iter(groups)
    time_base = max(index.time_base, _FINEST_TIME_BASE)
    scale = index.time_base / time_base
    edges = [round(stamp * scale) for stamp in (*stamps, index.end)]
    options = {"movflags": "faststart", "movie_timescale": str(time_base.denominator)}
    with av.open(str(file), "w", format="mp4", container_options=options) as output:
        if source.creation_time and source.created:
            output.metadata["creation_time"] = f"{source.created.isoformat()}Z"
        with av.open(io.BytesIO(first := next(groups)), "r", format="mp4") as part:
            stream = output.add_stream_from_template(part.streams.video[0])
            stream.time_base, shape = time_base, (stream.height, stream.width)
        pictures = _restamped(chain([first], groups), pairwise(edges), stream, time_base)
        sound = _sound(source, output)
        next(sound)
        for packet in heapq.merge(pictures, sound, key=lambda each: each.dts * each.time_base):
            output.mux(packet)
    return shape


def _restamped(
    groups: Iterable[bytes], spans: Iterator[tuple[int, int]], stream: Any, time_base: Fraction
) -> Iterator[Any]:
    latest = -1
    for group in groups:
        with av.open(io.BytesIO(group), "r", format="mp4") as part:
            for packet in filter(lambda packet: packet.size, part.demux(video=0)):
                start, end = next(spans)
                latest = max(start, latest + 1)
                packet.stream, packet.time_base = stream, time_base
                packet.pts, packet.dts, packet.duration = latest, latest, max(end - latest, 1)
                yield packet


def _sound(source: Clip, output: Any) -> Iterator[Any]:
    """None once the output has its stream, and then the packets."""
    with source.opened() as (container, _):
        sounds = [own for own in container.streams.audio if own.codec_context and own.sample_rate]
        if not sounds:
            yield None
            return
        sound, index = sounds[0], source.index
        origin = round(index.origin * index.time_base / sound.time_base)
        packets = _within(origin, index.seconds, packets_of(container, sound), sound.time_base)
        if sound.codec_context.codec.canonical_name in _PLAYED_AS_THEY_ARE:
            stream = output.add_stream_from_template(sound, opaque=True)
        else:
            rate = next((rate for rate in _AAC_RATES if rate >= sound.sample_rate), _AAC_RATES[-1])
            stream = output.add_stream(
                "aac", rate, layout="mono" if sound.channels == 1 else "stereo"
            )
            stream.bit_rate = stream.channels * min(3 * rate, _MOST_BITS_PER_CHANNEL)
            packets = _as_aac(packets, sound, stream)
        yield None
        for packet in packets:
            packet.stream = stream
            yield packet


def _within(origin: int, seconds: float, packets: Iterable[Any], unit: Fraction) -> Iterator[Any]:
    """With time stamps that count from `origin`, rise, and end with the picture.

    Sound that is stamped far from the picture has a clock of its own, and is simply carried on.
    """
    second = float(1 / unit)
    end, far = seconds * second, max(seconds, _FAR_SECONDS) * second
    latest, due = None, 0
    for packet in packets:
        stamp = due if packet.pts is None else packet.pts - origin
        if stamp < -far or stamp > max(end, due + second):
            origin, stamp = origin + stamp - due, due
        if latest is not None and stamp <= latest:
            stamp = due
        if stamp >= end:
            return
        packet.pts = packet.dts = latest = stamp
        due = stamp + max(packet.duration or 0, 1)
        yield packet


def _as_aac(packets: Iterable[Any], sound: Any, stream: Any) -> Iterator[Any]:
    """Browsers do not play the G.711 of most cameras. Gaps become silence."""
    graph, rate = av.filter.Graph(), sound.sample_rate
    graph.link_nodes(
        graph.add_abuffer(template=sound, time_base=Fraction(1, rate)),
        graph.add("aresample", f"{stream.rate}:async=1:first_pts=0"),
        graph.add("abuffersink"),
    ).configure()

    def frames() -> Iterator[Any]:
        for packet in packets:
            with suppress(av.InvalidDataError):
                for frame in sound.codec_context.decode(packet):
                    start = (frame.pts or 0) * sound.time_base
                    frame.pts, frame.time_base = round(start * rate), Fraction(1, rate)
                    yield frame
        yield None

    for frame in frames():
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield from stream.encode(graph.pull())
    yield from stream.encode()
