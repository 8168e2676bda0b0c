"""Opening a scene's files, whether they are images or clips."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fusion.errors import InputError
from pipelines.config.sources import SourceOptions
from pipelines.formats.suffixes import VIDEO_SUFFIXES
from pipelines.scenes.rendering import Rendering, Request, StillRendering, Survey
from pipelines.scenes.stills import File, Stills, open_stills

if TYPE_CHECKING:
    from pipelines.scenes.clips import Clips


def is_clip(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def open_sources(
    files: Sequence[File], files_per_role: Sequence[int], options: SourceOptions
) -> "Stills | Clips":
    clips = [is_clip(str(file)) for file in files]
    if not any(clips):
        return open_stills(files, files_per_role, options)
    if not all(clips):
        raise InputError("a clip can be fused only with another clip")
    from pipelines.scenes.clips import Clips  # FFmpeg is slow to import.

    return Clips(files, options)


def start_rendering(
    sources: "Stills | Clips", request: Request, survey: Survey | None = None
) -> Rendering:
    if isinstance(sources, Stills):
        return StillRendering(sources, request, survey)
    from pipelines.scenes.clips import ClipRendering

    return ClipRendering(sources, request, survey)
