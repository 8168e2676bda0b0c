"""The clouds over a scene, as the masks of its products have them."""

from collections.abc import Sequence
from functools import cached_property

from fusion.errors import InputError
from fusion.sources.clouds import Cloudless, Clouds
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from pipelines.formats.picture import Picture
from pipelines.formats.raster.cloud_masks import open_cloud_mask
from pipelines.scenes.stills.grids import line_up
from pipelines.scenes.stills.products import ProductImage

_OVERCAST = 0.95  # Past this share of cloud, too little is left to survey.


class CloudMasks:
    """A mask is opened only when it is needed, which under `keep` is never for a tile."""

    def __init__(self, images: Sequence[ProductImage], base: Picture, treatment: str) -> None:
        found = (image.cloud_mask for image in reversed(images))
        self._files = {str(mask[0]): mask for mask in found if mask}
        self._place, self._shape, self._treatment = base.place, base.pages[0].shape, treatment

    @cached_property
    def masks(self) -> list[Clouds]:
        """On the scene's grid. The first is that of the last role."""
        masks = []
        for file, code in self._files.values():
            picture = open_cloud_mask(file, code)
            [mask], place = picture.pages, picture.place
            if place and self._place:
                masks.append(Clouds(*line_up(mask, place, self._place, self._shape)))
            else:
                masks.append(Clouds(mask, Affine.stretching(self._shape, mask.shape)))
        return masks

    @cached_property
    def cloud_fraction(self) -> float | None:
        fraction = self.masks[0].fraction(self._shape) if self.masks else None
        if fraction == 1 and self._treatment == "mask":
            raise InputError("it is all cloud, so --clouds mask leaves nothing of it")
        return fraction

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
