"""From a scene's files to a scene that a method can fuse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.quality.health import Doubt
from fusion.quality.health.cures import Cure
from fusion.scene.preparation import MAX_FRAMES, prepare_scene
from fusion.scene.registration.clues import NO_CLUES, Clues, Optics
from fusion.scene.scene import Calibration, Scene
from fusion.scene.survey import Survey
from fusion.sources.footprints import overlap
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from fusion.tasks import MULTI_EXPOSURE, MULTI_FOCUS, PANSHARPEN
from pipelines.formats import open_picture
from pipelines.formats.capture import OF_ONE_EXPOSURE, OF_ONE_FOCUS, OF_THE_GRID
from pipelines.formats.frame_cache import FrameCache
from pipelines.formats.picture import RGB, Metadata, Picture
from pipelines.scenes.interface import Findings, OpenScene, Rendering, Request
from pipelines.scenes.stills.cloud_masks import CloudMasks
from pipelines.scenes.stills.cutting import part_under, window_of
from pipelines.scenes.stills.grids import NO_TERRAIN, cropped, ignores_terrain, line_up
from pipelines.scenes.stills.locating import result_columns
from pipelines.scenes.stills.offsets import verified
from pipelines.scenes.stills.orthorectifying import by_its_rpcs, orthorectified
from pipelines.scenes.stills.products import ProductImage, images_of
from pipelines.scenes.stills.roles import open_role, require_one_order_of_colours
from pipelines.scenes.stills.slices import looking_sideways, on_one_grid, slices_of
from pipelines.scenes.stills.temperatures import thermometer_of
from pipelines.scenes.stills.tiles import StillRendering
from pipelines.spec import SceneSpec
from pipelines.storage import File

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

_UNTRUE_TAGS = {
    MULTI_EXPOSURE.name: OF_ONE_EXPOSURE,
    MULTI_FOCUS.name: OF_ONE_FOCUS,
    PANSHARPEN.name: OF_THE_GRID,
}


class Stills(OpenScene):
    """Image files, opened and in one CRS."""

    def __init__(self, spec: SceneSpec, files: Mapping[str, File]) -> None:
        super().__init__(spec, files)
        if len(self.files) > MAX_FRAMES:
            raise InputError(f"{len(self.files)} files are over the limit of {MAX_FRAMES}")
        options, task, groups = spec.options, spec.options.task, images_of(spec, files)
        self._terrain = options.dem.open() if options.dem else None
        pictures = _opened(spec, groups, self._terrain)
        if task.is_stack:
            require_one_order_of_colours(pictures)
        self.warnings = tuple(remark for picture in pictures for remark in picture.warnings)
        if task.roles[0] == "infrared":
            self.thermometer, remarks = thermometer_of(pictures[0], options)
            self.warnings += tuple(f"{self.files[0]}: {remark}" for remark in remarks)
        self._framing = pictures[0].framing
        self.has_negative = any(picture.is_negative for picture in pictures)
        self._doubts = frozenset(doubt for picture in pictures for doubt in picture.doubts)
        self.sources: list[Source] = []
        self.placements: list[Affine | None] = []
        base = self._line_up(pictures)
        pictures, (remark, offset) = verified(spec, pictures, self.sources)
        self.warnings += (remark,) if remark else ()
        self.mended = tuple(sorted({cure for picture in pictures for cure in picture.mended}))
        self.mended += () if offset is None else (Cure.OFFSET,)
        template = pictures[task.template]
        if not (task.sharpens or task.is_stack):  # Another sensor is mixed in.
            template = replace(template, bands=tuple(b._replace(unit=None) for b in template.bands))
        capture = template.capture.without(_UNTRUE_TAGS.get(task.name, ()))
        self.metadata = Metadata(
            base.georeference,
            template.bands,
            template.nodata,
            capture,
            base.sensor_model,
            base.alpha,
        )
        self.taken_at = groups[task.template][0].taken_at or template.capture.taken_at
        self._files, self._groups, self._pan_bands = files, groups, pictures[0].bands
        is_counts = template.pages[0].dtype == "uint16" and {b.scale for b in template.bands} == {1}
        if is_counts and (name := groups[task.template][0].part.missing_metadata):
            self.warnings += (f"there is no {name}, so the result has no scale or offset",)
        self._focal_lengths = [p.capture.lens.focal_length(p.pages[0].shape) for p in pictures]
        self._darks = [picture.darks for picture in pictures] if task.sharpens else []
        self._cloud_masks = CloudMasks(spec, files, pictures, base, self._terrain)
        if options.clouds == "mask":
            self.sources = self._cloud_masks.without_clouds(self.sources, self.placements)

    @property
    def doubts(self) -> frozenset[Doubt]:
        return self._doubts | {Doubt.INCOMPLETE} if self.spec.lacks_frames else self._doubts

    @property
    def clues(self) -> Clues:
        if self._framing:
            return Clues(Optics(stated=self._framing))
        match self._focal_lengths:
            case [float(other), float(grid)] if self.options.task.grid:
                return Clues(Optics(magnification=other / grid))
        return NO_CLUES

    @property
    def carried(self) -> Source | None:
        """Bands that served as the pan. They follow the sharpened, unless those were chosen."""
        bands, pan, own = self._pan_bands, self.sources[0], self.metadata.bands
        are_spectral = len(bands) == pan.bands and all(
            band.common_name not in (None, "pan") and band not in own for band in bands
        )
        is_wanted = self.options.task.sharpens and "multispectral" not in self.options.bands
        return pan if is_wanted and are_spectral and pan.dtype == self.sources[1].dtype else None

    @property
    def result_metadata(self) -> Metadata:
        carried = self._pan_bands if self.carried else ()
        return replace(self.metadata, bands=self.metadata.bands + carried)

    def in_colour(self) -> "Stills":
        *others, last = self.spec.sources
        colours = [band.colour for band in self.metadata.bands]
        if not (len(last.parts) == len(colours) > 3 and colours[:3] == [b.colour for b in RGB]):
            return self
        sources = (*others, replace(last, parts=last.parts[:3]))
        return Stills(replace(self.spec, sources=sources), self._files)

    @staticmethod
    def first_picture(file: File, seconds: float = 0) -> Source:
        return open_picture(file).pages[0]

    def scene(self, calibration: Calibration | None = None, share: float | None = None) -> Scene:
        if calibration is None and self._cloud_masks.has_clouds_to_avoid:
            calibration = self._prepared(self._cloudless, None).calibration
        return self._prepared(self.sources, calibration)

    def clear(self, scene: Scene, *, at_any_cost: bool = False) -> Scene:
        is_avoiding = (
            self._cloud_masks.masks if at_any_cost else self._cloud_masks.has_clouds_to_avoid
        )
        return self._prepared(self._cloudless, scene.calibration) if is_avoiding else scene

    def findings(self, shape: Shape, scene: Scene, bands: int | None = None) -> Findings:
        sun = self._groups[self.options.task.template][0].sun_elevation
        held = replace(self.metadata, bands=self.result_metadata.bands[:bands])
        columns = result_columns(held, shape, scene, sun)
        columns["cloud_fraction"] = self._cloud_masks.cloud_fraction
        first, second = (images[0].taken_at for images in (self._groups[0], self._groups[-1]))
        if first and second and self.spec.sources[0].role == "sar":
            columns["time_gap_s"] = abs((first - second).total_seconds())
        return Findings(columns, self._cloud_masks.warnings)

    @property
    def _cloudless(self) -> list[Source]:
        return self._cloud_masks.without_clouds(self.sources, self.placements)

    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering:
        is_photograph = request.format in ("png", "jpeg")
        return StillRendering(self.in_colour() if is_photograph else self, request, survey)

    def _line_up(self, pictures: Sequence[Picture]) -> Picture:
        """Set the sources and their placements, and return the page whose grid the result takes."""
        task = self.options.task
        pages = [replace(picture, pages=[page]) for picture in pictures for page in picture.pages]
        task.roles_for(len(pages))
        if terrain := self._terrain:
            pages[task.grid] = orthorectified(pages[task.grid], terrain)
        base = pages[task.grid]
        if task.sharpens and base.place and (place := pages[1].place):
            shape = base.pages[0].shape
            region = overlap(shape, *line_up(pages[1].pages[0], place, base.place, shape, terrain))
            pages[0] = base = cropped(base, region)
        if area := self.options.area:
            if not all(page.place for page in pages):
                raise InputError("only some sources are georeferenced, so --area cannot cut them")
            pages[task.grid] = base = cropped(base, window_of(area, base))
        for page in pages:
            source, placement = page.pages[0], None
            if base.place and page.place:
                shape = base.pages[0].shape
                source, placement = line_up(source, page.place, base.place, shape, terrain)
                overlap(shape, source, placement)
                if area:
                    source, placement = part_under(shape, source, placement)
            self.sources.append(source)
            self.placements.append(placement)
        if len({page.place is None for page in pages}) > 1:
            self.warnings += (
                "only some sources are georeferenced: their extents were taken as equal",
            )
        elif len({ignores_terrain(page, terrain) for page in pages}) > 1:
            self.warnings += (NO_TERRAIN,)
        return base

    def _prepared(self, sources: Sequence[Source], calibration: Calibration | None) -> Scene:
        task, preparation = self.options.task, self.options.preparation
        scene = prepare_scene(
            task,
            sources,
            preparation,
            placements=self.placements,
            calibration=calibration,
            clues=self.clues,
        )
        scene.darks = self._darks
        scene.is_blue_first = [b.colour for b in self.metadata.bands] == ["blue", "green", "red"]
        return scene


def _opened(
    spec: SceneSpec, groups: Sequence[Sequence[ProductImage]], terrain: "Terrain | None"
) -> list[Picture]:
    """One picture for each source."""
    task, roles = spec.options.task, [source.role for source in spec.sources]
    cache = FrameCache() if task.is_stack else None

    def slices(number: int, **how: Any) -> list[Picture]:
        parts = slices_of(groups[number], roles[number])
        opened = [open_role(each, roles[number], spec.options, cache, **how) for each in parts]
        if not terrain:
            return opened
        return list(map(looking_sideways, map(by_its_rpcs, opened), (each[0] for each in parts)))

    if roles[0] == "infrared":  # How its raw frame lies depends on the visible.
        visible = slices(1, wants_photograph=len(set(spec.keys)) == 1)
        sliced = [slices(0, beside=visible[0].pages[0].shape), visible]
    else:
        sliced = list(map(slices, range(len(roles))))
    return [on_one_grid(each, sliced[task.grid][0], terrain) for each in sliced]
