"""What a product's names, metadata file and catalogue say of one of its images."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

import numpy as np

from pipelines.archive.layouts.products import band_names_of, time_in_name
from pipelines.archive.pairing import band_of, sensor_of
from pipelines.archive.sidecars import cloud_mask_names, metadata_names
from pipelines.config.sources import SourceOptions
from pipelines.formats.calibration import REFLECTANCE, ProductMetadata
from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.cloud_masks import code_of
from pipelines.formats.raster.sidecars import airbus_names
from pipelines.storage import File

_PLANET_SURFACE_REFLECTANCE = Band(scale=1e-4, unit=REFLECTANCE)


class ProductImage:
    """The catalogue is believed first, then the file's own tags, then the product's metadata."""

    def __init__(
        self, file: File, options: SourceOptions, read: dict[str, ProductMetadata]
    ) -> None:
        """`read` has the metadata files that the scene's other images have read."""
        self.file, self._name, self._options = file, str(file), options
        self.catalogued: Description = file.described or Description()
        self.warnings: list[str] = []
        self._metadata = Description()
        if document := self._document:
            if str(document) not in read:
                read[str(document)] = ProductMetadata(document)
            self._metadata = read[str(document)].of(band_of(self._name))

    @classmethod
    def all_of(cls, files: Sequence[File], options: SourceOptions) -> list[Self]:
        read: dict[str, ProductMetadata] = {}
        return [cls(file, options, read) for file in files]

    @property
    def _document(self) -> File | None:
        if not self.file.sidecars:
            return None
        is_its_own = self._name in airbus_names(self._name, "DIM_")
        return self.file if is_its_own else self.file.beside(metadata_names(self._name))

    @property
    def missing_metadata(self) -> str | None:
        """The name of the file that would have given it a scale."""
        is_calibrated = sensor_of(self._name) not in (None, "sentinel-1", "skysat")
        if self._options.units == "stored" or self._document or not is_calibrated:
            return None
        return next((name.rpartition("/")[2] for name in metadata_names(self._name)), None)

    @property
    def taken_at(self) -> datetime | None:
        """In UTC. A catalogue may give only the day."""
        said = self._metadata.taken_at or self.catalogued.taken_at
        return datetime.fromisoformat(said) if said else time_in_name(self._name)

    @property
    def cloud_mask(self) -> tuple[File, str] | None:
        """The file, and the kind of code that it holds."""
        if self._options.clouds == "ignore" or not self.file.sidecars:
            return None
        key, code = self.catalogued.cloud_mask or (None, None)
        names = [self.file.store.locate(key)] if key else cloud_mask_names(self._name)
        mask = self.file.beside(names)
        return (mask, code or str(code_of(str(mask)))) if mask else None

    def describe(self, own: list[Band], dtype: np.dtype[Any]) -> list[Band]:
        bands = own
        if self._options.units == "product":
            names = band_names_of(self._name, len(own))
            product = [named_band(colour)._replace(name=name) for name, colour in names]
            product = self._overlaid(product or [Band()] * len(own), self._calibration(len(own)))
            bands = [_filled_in(*pair, dtype) for pair in zip(own, product, strict=True)]
        return self._overlaid(bands, self.catalogued.bands)

    def _calibration(self, count: int) -> tuple[Band, ...]:
        if sensor_of(self._name) == "planetscope" and "_SR" in self._name.rpartition("/")[2]:
            return (_PLANET_SURFACE_REFLECTANCE,) * count
        return self._metadata.bands

    def _overlaid(self, bands: list[Band], said: tuple[Band, ...]) -> list[Band]:
        if len(said) == len(bands):
            return [band.under(other) for band, other in zip(bands, said, strict=True)]
        if len(said) == 1 and not said[0].name:  # What is said of an asset holds for all its bands.
            return [band.under(said[0]._replace(colour="undefined")) for band in bands]
        if said:
            self.warnings.append(f"its metadata is of {len(said)} bands, not {len(bands)}: unused")
        return bands


def _filled_in(own: Band, product: Band, dtype: np.dtype[Any]) -> Band:
    """A file that has its own scale, or holds floats, is no longer in the product's counts.

    Vendors tag the first three bands as red, green and blue, whatever they hold.
    """
    if (own.scale, own.offset) != (1, 0) or dtype.kind != "u":
        product = product._replace(scale=1.0, offset=0.0, unit=None)
    if own.name:
        colour = named_band(own.name).colour
        product = product._replace(
            name=own.name, colour=colour if colour != "undefined" else product.colour
        )
    return own.under(product)
