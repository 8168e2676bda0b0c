"""The clouds over a scene, as the masks of its products have them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fusion.errors import InputError
from fusion.sources.clouds import Cloudless, Clouds
from fusion.sources.resampling import Affine
from fusion.sources.source import Source, survey_regions
from pipelines.formats.picture import Picture
from pipelines.formats.raster.cloud_masks import OUTLINES, open_cloud_mask, open_cloud_outlines
from pipelines.readers import cloud_codes
from pipelines.scenes.stills.grids import line_up
from pipelines.spec import SceneSpec
from pipelines.storage import File

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

_OVERCAST = 0.95  # Past this share of cloud, too little is left to survey.


class CloudMasks:
    """A mask is opened only when it is needed, which under `keep` is never for a tile."""

    def __init__(
        self,
        spec: SceneSpec,
        files: Mapping[str, File],
        images: Sequence[Picture],
        base: Picture,
        terrain: "Terrain | None",
    ) -> None:
        """`images` are the sources, and `base` is the picture whose grid the result takes."""
        treatment = spec.options.clouds
        found: dict[str, tuple[File, str, Picture]] = {}
        for source, image in reversed(list(zip(spec.sources, images, strict=True))):
            for key, code in (part.cloud_mask for part in source.parts if part.cloud_mask):
                found.setdefault(key, (files[key], code, image))
        self._files = [] if treatment == "ignore" else list(found.values())
        self._base, self._terrain = base.pages[0], terrain
        self._place, self._shape, self._treatment = base.place, base.pages[0].shape, treatment

    @cached_property
    def masks(self) -> list[Clouds]:
        """On the scene's grid. The first is that of the last role."""
        masks = []
        for file, code, image in self._files:
            if code == OUTLINES:
                picture = open_cloud_outlines(file, image)
            else:
                picture = open_cloud_mask(file, cloud_codes()[code])
            [mask], place = picture.pages, picture.place
            if image.place and not place:
                place = image.place.moved(Affine.stretching(mask.shape, image.pages[0].shape))
            if place and self._place:
                masks.append(Clouds(*line_up(mask, place, self._place, self._shape, self._terrain)))
            else:
                masks.append(Clouds(mask, Affine.stretching(self._shape, mask.shape)))
        return masks

    @cached_property
    def cloud_fraction(self) -> float | None:
        if not self.masks:
            return None
        code = cloud_codes().get(self._files[0][1])
        is_told = (code and code.is_fill) or not self._base.has_gaps
        fraction = self.masks[0].fraction(self._shape) if is_told else self._fraction_of_data()
        if fraction == 1 and self._treatment == "mask":
            raise InputError("it is all cloud, so --clouds mask leaves nothing of it")
        return fraction

    def _fraction_of_data(self) -> float | None:
        """From a sample of the image, for a mask that does not tell where that has data."""
        counts = np.zeros(2)
        for region in survey_regions(self._shape):
            (cloud, known), valid = self.masks[0].under(region), self._base.read(region).valid
            counts += [np.sum(mask if valid is None else mask & valid) for mask in (cloud, known)]
        return float(counts[0] / counts[1]) if counts[1] else None

    @property
    def has_clouds_to_avoid(self) -> bool:
        return 0 < (self.cloud_fraction or 0) <= _OVERCAST

    @property
    def warnings(self) -> tuple[str, ...]:
        if self._treatment == "mask":
            return () if self._files else ("it has no cloud mask, so its clouds were kept",)
        is_overcast = (self.cloud_fraction or 0) > _OVERCAST
        return ("it is nearly all cloud, so clouds were surveyed too",) if is_overcast else ()

    def without_clouds(
        self, sources: Sequence[Source], placements: Sequence[Affine | None]
    ) -> list[Source]:
        if not self._files:
            return list(sources)
        cloudless: list[Source] = []
        for source, placement in zip(sources, placements, strict=True):
            to_grid = (placement or Affine.stretching(self._shape, source.shape)).inverse()
            cloudless.append(Cloudless(source, [mask.on(to_grid) for mask in self.masks]))
        return cloudless
