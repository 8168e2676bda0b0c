"""From a scene's files to a scene that a method can fuse."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fusion.errors import InputError
from fusion.footprints import overlap
from fusion.health import Doubt
from fusion.masks import Masked
from fusion.palettes import WHITE_HOT, Heat
from fusion.preparation import MAX_FRAMES, prepare_scene
from fusion.resampling import Affine, placed
from fusion.scene import Calibration, Scene
from fusion.sources import Source, Stacked
from fusion.survey import Survey
from pipelines.archive.pairing import band_of, product_nodata
from pipelines.archive.pairing.names import skips_a_number
from pipelines.config.sources import SourceOptions
from pipelines.errors import DamagedFileError, blaming
from pipelines.formats import open_picture
from pipelines.formats.picture import Band, Georeference, Metadata, Picture, Reading
from pipelines.formats.shelf import Shelf
from pipelines.scenes.grids import cropped, line_up
from pipelines.scenes.interface import OpenScene, Rendering, Request
from pipelines.scenes.palettes import palette_for
from pipelines.scenes.tiles import StillRendering
from pipelines.storage import File

_COLOUR_BANDS = {"red", "green", "blue"}


class Stills(OpenScene):
    """Image files, opened and in one CRS."""

    def __init__(
        self, files: Sequence[File], files_per_role: Sequence[int], options: SourceOptions
    ) -> None:
        super().__init__(files, files_per_role, options)
        task, remaining = options.task, iter(files)
        if len(files) > MAX_FRAMES:
            raise InputError(f"{len(files)} files are over the limit of {MAX_FRAMES}")
        groups = [list(islice(remaining, count)) for count in files_per_role or [1] * len(files)]
        roles = task.roles * len(groups) if task.is_stack else task.roles_for(len(groups))
        shelf = Shelf() if task.is_stack else None
        pictures = [_open_role(*each, options, shelf) for each in zip(groups, roles, strict=True)]
        self.warnings = tuple(remark for picture in pictures for remark in picture.warnings)
        self._doubts = _doubts_of(pictures)
        self.sources: list[Source] = []
        self.placements: list[Affine | None] = []
        grid = self._line_up([(page, p.georeference) for p in pictures for page in p.pages])
        template = pictures[task.template]
        self.metadata = Metadata(grid, template.bands, template.nodata, template.capture)
        self.taken_at = template.capture.taken_at

    @property
    def doubts(self) -> frozenset[Doubt]:
        lacks_frames = self.options.task.is_stack and skips_a_number(map(str, self.files))
        return self._doubts | {Doubt.INCOMPLETE} if lacks_frames else self._doubts

    @staticmethod
    def first_picture(file: File) -> Source:
        return open_picture(file).pages[0]

    def scene(self, calibration: Calibration | None = None, share: float | None = None) -> Scene:
        task, preparation = self.options.task, self.options.preparation
        return prepare_scene(
            task, self.sources, preparation, placements=self.placements, calibration=calibration
        )

    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering:
        return StillRendering(self, request, survey)

    def _line_up(self, pages: list[tuple[Source, Georeference | None]]) -> Georeference | None:
        """Set the sources and their placements, and return where the result lies."""
        task = self.options.task
        task.roles_for(len(pages))
        base, grid = pages[task.grid]
        if grid and task.sharpens and (place := pages[1][1]):
            region = overlap(base.shape, *line_up(pages[1][0], place, grid, base.shape))
            pages[0] = base, grid = cropped(base, grid, region)
        for source, place in pages:
            placement = None
            if grid and place:
                source, placement = line_up(source, place, grid, base.shape)
                overlap(base.shape, source, placement)
            self.sources.append(source)
            self.placements.append(placement)
        if len({place is None for _, place in pages}) > 1:
            self.warnings += (
                "only some sources are georeferenced: their extents were taken as equal",
            )
        return grid


def _doubts_of(pictures: Sequence[Picture]) -> frozenset[Doubt]:
    return frozenset(doubt for picture in pictures for doubt in picture.doubts)


def _open_role(
    files: Sequence[File], role: str, options: SourceOptions, shelf: Shelf | None
) -> Picture:
    pictures = []
    for file in files:
        # Where bands are files, pairing has chosen among them already.
        is_band_file = len(files) > 1 or band_of(file.key or file.store.url) is not None
        reading = Reading(
            bands=() if is_band_file else tuple(options.bands.get(role, ())),
            nodata=options.nodata.get(role),
            untagged_nodata=product_nodata(str(file)),
            wants_raw_counts=role == "infrared",
        )
        picture = open_picture(file, replace(reading, keep=shelf.keep) if shelf else reading)
        if len(picture.pages) > 1 and not options.task.is_stack:
            raise DamagedFileError(
                f"{file}: has {len(picture.pages)} pages, and {options.task.name} takes one"
            )
        with blaming(str(file)):
            picture = _as_heat(picture, role, options)
        pictures.append(replace(picture, warnings=tuple(f"{file}: {w}" for w in picture.warnings)))
    picture = pictures[0] if len(files) == 1 else _stack_bands(files, pictures)
    if rectangles := options.masks.get(role):
        with blaming(str(files[0])):
            return replace(picture, pages=[Masked(page, rectangles) for page in picture.pages])
    return picture


def _as_heat(picture: Picture, role: str, options: SourceOptions) -> Picture:
    name = options.palettes.get(role)
    if picture.holds_counts or (not name and picture.pages[0].dtype.itemsize > 1):
        return picture
    palette, remarks = palette_for(role, name, picture.pages[0])
    picture = replace(picture, warnings=(*picture.warnings, *remarks))
    if palette.name == WHITE_HOT:
        return picture
    return replace(picture, pages=[Heat(page, palette) for page in picture.pages], bands=())


def _stack_bands(files: Sequence[File], pictures: Sequence[Picture]) -> Picture:
    """Band files as one picture, on the finest of their grids."""
    finest = max(pictures, key=lambda picture: picture.pages[0].shape)
    grid, shape = finest.georeference, finest.pages[0].shape
    parts, bands = [], []
    for file, picture in zip(files, pictures, strict=True):
        [source] = picture.pages
        to_source = Affine.stretching(shape, source.shape)
        if grid and picture.georeference:
            source, to_source = line_up(source, picture.georeference, grid, shape)
        parts.append(placed(source, shape, to_source))
        for band in picture.bands or [Band()] * source.bands:
            colour = band.colour if band.colour in _COLOUR_BANDS else "undefined"
            bands.append(band._replace(name=band.name or band_of(str(file)), colour=colour))
    warnings = tuple(remark for picture in pictures for remark in picture.warnings)
    return replace(
        finest,
        pages=[Stacked(parts)],
        bands=tuple(bands),
        warnings=warnings,
        doubts=_doubts_of(pictures),
    )
