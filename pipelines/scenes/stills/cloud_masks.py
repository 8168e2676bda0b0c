"""The clouds over a scene, as the masks of its products have them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from fusion.errors import InputError
from fusion.sources.clouds import Cloudless, Clouds
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from pipelines.formats.picture import Picture
from pipelines.formats.raster.cloud_masks import open_cloud_mask
from pipelines.readers import cloud_codes
from pipelines.scenes.stills.grids import line_up
from pipelines.spec import SceneSpec
from pipelines.storage import File

_OVERCAST = 0.95  # Past this share of cloud, too little is left to survey.


class CloudMasks:
    """A mask is opened only when it is needed, which under `keep` is never for a tile."""

    def __init__(self, spec: SceneSpec, files: Mapping[str, File], base: Picture) -> None:
        treatment = spec.options.clouds
        found = dict(part.cloud_mask for part in reversed(spec.parts) if part.cloud_mask)
        self._files = [] if treatment == "ignore" else [(files[k], c) for k, c in found.items()]
        self._place, self._shape, self._treatment = base.place, base.pages[0].shape, treatment

    @cached_property
    def masks(self) -> list[Clouds]:
        """On the scene's grid. The first is that of the last role."""
        masks = []
        for file, code in self._files:
            picture = open_cloud_mask(file, cloud_codes()[code])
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
