"""From a decoded frame to a source, with the options that the user gave its role."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusion.engine.tiles import Shape
from fusion.engine.video.planes import plane_of
from fusion.quality.health.cures import Cure
from fusion.sources.lettering import erased, find_lettering
from fusion.sources.masks import Masked, Rectangle
from fusion.sources.palettes import WHITE_HOT, Palette
from fusion.sources.source import ArraySource, Image, Source
from fusion.sources.telemetry import picture_rows
from pipelines.config.sources import SourceOptions
from pipelines.errors import blaming
from pipelines.formats.clips.pictures import grey_of, is_colour, is_deep, rgb_of, upright_shape
from pipelines.formats.picture import RGB, Band, choose_bands, lacking
from pipelines.scenes.palettes import palette_for

_AS_IT_IS = Palette(WHITE_HOT)


@dataclass(frozen=True)
class FrameReader:
    """What it decides from one frame holds for all, even if the camera changes its size."""

    file: str
    role: str
    options: SourceOptions
    shape: Shape
    keeps_colour: bool
    palette: Palette = _AS_IT_IS
    warnings: tuple[str, ...] = ()
    rows: tuple[int, int] | None = None
    """The first and the end of those that hold the picture, if others hold telemetry."""
    lettering: tuple[Rectangle, ...] = ()

    @classmethod
    def of(
        cls, frame: Any, file: str, role: str, options: SourceOptions, *, keeps_colour: bool
    ) -> "FrameReader":
        reader, name = (
            cls(file, role, options, upright_shape(frame), True),
            options.palettes.get(role),
        )
        if name or (is_colour(frame) and not (keeps_colour or is_deep(frame))):
            picture = ArraySource(reader._picture(frame))
            with blaming(file):
                palette, remarks = palette_for(role, name, picture)
            warnings = tuple(f"{file}: {remark}" for remark in remarks)
            reader = replace(reader, palette=palette, warnings=warnings)
        elif is_deep(frame) and not keeps_colour:
            rows = picture_rows(counts := reader._picture(frame))
            if len(counts[rows]) < len(counts):
                reader = replace(reader, rows=(rows.start, rows.stop))
        reader = replace(reader, keeps_colour=keeps_colour)
        if role == "infrared" and not (keeps_colour or is_deep(frame) or role in options.masks):
            plane = plane_of(reader(frame)).astype(np.uint8)
            reader = replace(reader, lettering=tuple(find_lettering(plane)))
        return reader

    @property
    def mended(self) -> tuple[Cure, ...]:
        is_found = bool(self.palette.curve) and self.role not in self.options.palettes
        found = {Cure.PALETTE: is_found, Cure.TELEMETRY: self.rows, Cure.LETTERING: self.lettering}
        return tuple(filter(found.get, found))

    def changes(self, frame: Any) -> bool:
        """Whether the source is more than the frame's own picture, masks apart."""
        asked = self.options.bands.keys() | self.options.nodata.keys()
        is_counts = is_deep(frame) and not is_colour(frame)
        return self.role in asked or self.palette != _AS_IT_IS or is_counts

    def __call__(self, frame: Any) -> Source:
        picture = self._picture(frame)[slice(*self.rows or [None])]
        missing = lacking(picture, self.options.nodata.get(self.role))
        heat = self.palette.to_heat(picture)
        if self.lettering:
            heat = erased(heat, self.lettering)
        source = ArraySource(heat, valid=None if missing is None else ~missing)
        if rectangles := self.options.masks.get(self.role):
            with blaming(self.file):
                return Masked(source, rectangles)
        return source

    def _picture(self, frame: Any) -> Image:
        wanted = tuple(self.options.bands.get(self.role, ()))
        if is_colour(frame) and (self.keeps_colour or self.palette.curve or wanted):
            picture, bands = rgb_of(frame, self.shape), list(RGB)
        else:
            picture, bands = np.atleast_3d(grey_of(frame, self.shape)), [Band()]
        if not wanted:
            return picture
        with blaming(self.file):
            return picture[..., choose_bands(wanted, bands)]
