"""From a scene's files to a scene that a method can fuse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.quality.health import Doubt
from fusion.scene.preparation import MAX_FRAMES, prepare_scene
from fusion.scene.registration.clues import NO_CLUES, Clues, Optics
from fusion.scene.scene import Calibration, Scene
from fusion.scene.survey import Survey
from fusion.sources.footprints import overlap
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from pipelines.formats import open_picture
from pipelines.formats.frame_cache import FrameCache
from pipelines.formats.picture import Metadata, Picture
from pipelines.scenes.interface import Findings, OpenScene, Rendering, Request
from pipelines.scenes.stills.cloud_masks import CloudMasks
from pipelines.scenes.stills.grids import cropped, line_up
from pipelines.scenes.stills.locating import result_columns
from pipelines.scenes.stills.products import images_of
from pipelines.scenes.stills.roles import open_role, require_one_order_of_colours
from pipelines.scenes.stills.tiles import StillRendering
from pipelines.spec import SceneSpec
from pipelines.storage import File


class Stills(OpenScene):
    """Image files, opened and in one CRS."""

    def __init__(self, spec: SceneSpec, files: Mapping[str, File]) -> None:
        super().__init__(spec, files)
        if len(self.files) > MAX_FRAMES:
            raise InputError(f"{len(self.files)} files are over the limit of {MAX_FRAMES}")
        options, task, groups = spec.options, spec.options.task, images_of(spec, files)
        roles = [source.role for source in spec.sources]
        cache = FrameCache() if task.is_stack else None
        pictures = [open_role(*each, options, cache) for each in zip(groups, roles, strict=True)]
        if task.is_stack:
            require_one_order_of_colours(pictures)
        self.warnings = tuple(remark for picture in pictures for remark in picture.warnings)
        self.has_negative = any(picture.is_negative for picture in pictures)
        self._doubts = frozenset(doubt for picture in pictures for doubt in picture.doubts)
        self.sources: list[Source] = []
        self.placements: list[Affine | None] = []
        base, template = self._line_up(pictures), pictures[task.template]
        self.metadata = Metadata(
            base.georeference, template.bands, template.nodata, template.capture, base.sensor_model
        )
        self.taken_at = groups[task.template][0].taken_at or template.capture.taken_at
        is_counts = template.pages[0].dtype == "uint16" and {b.scale for b in template.bands} == {1}
        if is_counts and (name := groups[task.template][0].part.missing_metadata):
            self.warnings += (f"there is no {name}, so the result has no scale or offset",)
        self._focal_lengths = [p.capture.lens.focal_length(p.pages[0].shape) for p in pictures]
        self._darks = [picture.darks for picture in pictures] if task.sharpens else []
        self._cloud_masks = CloudMasks(spec, files, base)
        if options.clouds == "mask":
            self.sources = self._cloud_masks.without_clouds(self.sources, self.placements)

    @property
    def doubts(self) -> frozenset[Doubt]:
        return self._doubts | {Doubt.INCOMPLETE} if self.spec.lacks_frames else self._doubts

    @property
    def clues(self) -> Clues:
        match self._focal_lengths:
            case [float(other), float(grid)] if self.options.task.grid:
                return Clues(Optics(magnification=other / grid))
        return NO_CLUES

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

    def findings(self, shape: Shape, scene: Scene) -> Findings:
        located = result_columns(self.metadata, shape, scene)
        return Findings(
            located | {"cloud_fraction": self._cloud_masks.cloud_fraction},
            self._cloud_masks.warnings,
        )

    @property
    def _cloudless(self) -> list[Source]:
        return self._cloud_masks.without_clouds(self.sources, self.placements)

    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering:
        return StillRendering(self, request, survey)

    def _line_up(self, pictures: Sequence[Picture]) -> Picture:
        """Set the sources and their placements, and return the page whose grid the result takes."""
        task = self.options.task
        pages = [replace(picture, pages=[page]) for picture in pictures for page in picture.pages]
        task.roles_for(len(pages))
        base = pages[task.grid]
        if task.sharpens and base.place and (place := pages[1].place):
            shape = base.pages[0].shape
            region = overlap(shape, *line_up(pages[1].pages[0], place, base.place, shape))
            pages[0] = base = cropped(base, region)
        for page in pages:
            source, placement = page.pages[0], None
            if base.place and page.place:
                source, placement = line_up(source, page.place, base.place, base.pages[0].shape)
                overlap(base.pages[0].shape, source, placement)
            self.sources.append(source)
            self.placements.append(placement)
        if len({page.place is None for page in pages}) > 1:
            self.warnings += (
                "only some sources are georeferenced: their extents were taken as equal",
            )
        elif len({page.georeference is None for page in pages}) > 1:
            self.warnings += (
                "a source that is not on a map grid was placed with no terrain model: "
                "hills and towers are out of place",
            )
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
        return scene
