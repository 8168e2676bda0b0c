"""From a scene's files to a scene that a method can fuse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from fusion.errors import InputError
from fusion.preparation import MAX_FRAMES, prepare_scene
from fusion.resampling import Affine, placed
from fusion.scene import Calibration, Scene
from fusion.sources import Source, Stacked
from pipelines.archive.pairing import band_of, product_nodata
from pipelines.config.sources import SourceOptions
from pipelines.errors import DamagedFileError
from pipelines.formats import open_picture
from pipelines.formats.picture import Band, Picture, Reading
from pipelines.formats.writing import Heritage
from pipelines.scenes.grids import cropped, line_up, overlap
from pipelines.storage import Store

_COLOUR_BANDS = {"red", "green", "blue"}


class File(NamedTuple):
    store: Store
    key: str
    size: int
    version: str | None = None
    """Any other is refused."""

    def __str__(self) -> str:
        return self.store.locate(self.key)

    def picture(self, reading: Reading | None = None) -> Picture:
        return open_picture(self.store, self.key, self.size, reading, self.version)


@dataclass(frozen=True)
class Stills:
    """A scene's image files, opened and in one CRS."""

    files: Sequence[File]
    options: SourceOptions
    sources: Sequence[Source]
    placements: Sequence[Affine | None]
    heritage: Heritage
    taken_at: datetime | None
    warnings: tuple[str, ...]

    def scene(self, calibration: Calibration | None = None) -> Scene:
        return prepare_scene(
            self.options.task,
            self.sources,
            self.options.preparation,
            placements=self.placements,
            calibration=calibration,
        )


def names_of(files: Sequence[File]) -> str:
    """For an error that speaks only of roles."""
    more = f" and {len(files) - 4} more" if len(files) > 4 else ""
    return ", ".join(map(str, files[:4])) + more


def open_stills(
    files: Sequence[File], files_per_role: Sequence[int], options: SourceOptions
) -> Stills:
    """Open files in the task's order. `files_per_role` is empty if each is a source of its own."""
    task, remaining = options.task, iter(files)
    if len(files) > MAX_FRAMES:
        raise InputError(f"{len(files)} files are over the limit of {MAX_FRAMES}")
    groups = [list(islice(remaining, count)) for count in files_per_role or [1] * len(files)]
    roles = task.roles * len(groups) if task.is_stack else task.roles_for(len(groups))
    pictures = [_open_role(group, role, options) for group, role in zip(groups, roles, strict=True)]
    pages = [(page, picture.georeference) for picture in pictures for page in picture.pages]
    task.roles_for(len(pages))

    (grid_source, grid), warnings = pages[task.grid], []
    if grid and task.sharpens and (place := pages[1][1]):
        region = overlap(grid_source.shape, *line_up(pages[1][0], place, grid, grid_source.shape))
        pages[0] = grid_source, grid = cropped(grid_source, grid, region)
    lined_up: list[tuple[Source, Affine | None]] = []
    for source, place in pages:
        if grid and place:
            lined_up.append(line_up(source, place, grid, grid_source.shape))
            overlap(grid_source.shape, lined_up[-1][0], lined_up[-1][1] or Affine())
        else:
            lined_up.append((source, None))
            if grid or place:
                warnings = [
                    "only some sources are georeferenced: their extents were taken as equal"
                ]

    template = pictures[task.template]
    return Stills(
        files,
        options,
        sources=[source for source, _ in lined_up],
        placements=[placement for _, placement in lined_up],
        heritage=Heritage(grid, template.bands, template.nodata),
        taken_at=template.taken_at,
        warnings=(*(remark for picture in pictures for remark in picture.warnings), *warnings),
    )


def _open_role(files: Sequence[File], role: str, options: SourceOptions) -> Picture:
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
        picture = file.picture(reading)
        if len(picture.pages) > 1 and not options.task.is_stack:
            raise DamagedFileError(
                f"{file}: has {len(picture.pages)} pages, and {options.task.name} takes one"
            )
        pictures.append(replace(picture, warnings=tuple(f"{file}: {w}" for w in picture.warnings)))
    return pictures[0] if len(files) == 1 else _stack_bands(files, pictures)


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
    return replace(finest, pages=[Stacked(parts)], bands=tuple(bands), warnings=warnings)
