"""What a product's reader and its catalogue say of one of its images."""

from collections.abc import Mapping
from datetime import datetime, time
from typing import Any

import numpy as np

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.documents import read_document
from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.sensor_models import Incidence
from pipelines.readers import product_for, reader_for, readers
from pipelines.spec import INCIDENCE, METADATA, Part, SceneSpec
from pipelines.storage import File


def images_of(spec: SceneSpec, files: Mapping[str, File]) -> list[list["ProductImage"]]:
    """Source by source."""
    keys = {part.companions.get(METADATA) for part in spec.parts}
    documents = {key: read_document(files[key]) for key in keys if key}

    def image(part: Part) -> ProductImage:
        reader = readers()[part.reader] if part.reader else None
        if reader and (key := part.companions.get(METADATA)):
            with blaming(str(files[key])):
                try:
                    said = reader.describe(part, documents[key])
                except InputError:
                    raise
                except (LookupError, ValueError, ZeroDivisionError) as error:
                    raise InputError(f"it is damaged, or lacks a value: {error}") from None
        else:
            said = reader.presume(part) if reader else Description()
        return ProductImage(part, files[part.key], said, spec.options.units)

    return [list(map(image, source.parts)) for source in spec.sources]


class ProductImage:
    """The catalogue is believed first, then the file's own tags, then the product's metadata."""

    def __init__(self, part: Part, file: File, metadata: Description, units: str) -> None:
        self.part, self.file, self._metadata, self._units = part, file, metadata, units
        self.catalogued = part.catalogued or Description()
        self.product = product_for(part.sensor)
        self.warnings: list[str] = []

    @property
    def taken_at(self) -> datetime | None:
        """In UTC. A catalogue may give only the day."""
        said = self.catalogued.taken_at
        exact = said if said and said.time() != time.min else None
        return exact or self._metadata.taken_at or said or self.part.taken_at

    @property
    def fill(self) -> float | None:
        """What it holds outside its footprint, though it may not say so."""
        return self.part.fill if self._metadata.nodata is None else self._metadata.nodata

    @property
    def sun_elevation(self) -> float | None:
        return self._metadata.sun_elevation or self.catalogued.sun_elevation

    @property
    def incidence(self) -> Incidence | None:
        file = self.file.sidecars.get(INCIDENCE)
        document = file and read_document(file)
        with blaming(str(file)):
            return reader_for(self.part.sensor).incidence(self.part, document)

    def describe(self, own: list[Band], dtype: np.dtype[Any]) -> list[Band]:
        bands = own
        if self._units == "product":
            product = self.product.bands_of(self.part.band, len(own))
            product = self._overlaid(product, self._metadata.bands)
            is_named = len(own) == 1 and bool(self.product.band(self.part.band or ""))
            pairs = zip(own, product, strict=True)
            bands = [_filled_in(*pair, dtype, is_named=is_named) for pair in pairs]
        return list(map(self.product.completed, self._overlaid(bands, self.catalogued.bands)))

    def _overlaid(self, bands: list[Band], said: tuple[Band, ...]) -> list[Band]:
        if len(said) == len(bands):
            return [band.under(other) for band, other in zip(bands, said, strict=True)]
        if len(said) == 1 and not said[0].name:  # What is said of an asset holds for all its bands.
            return [band.under(said[0]._replace(colour="undefined")) for band in bands]
        if said:
            self.warnings.append(f"its metadata is of {len(said)} bands, not {len(bands)}: unused")
        return bands


def _filled_in(own: Band, product: Band, dtype: np.dtype[Any], *, is_named: bool) -> Band:
    """A file that has its own scale, or holds floats, is no longer in the product's counts.

    Vendors tag the first three bands as red, green and blue, whatever they hold. A band that
    `is_named` by its file's name keeps that name.
    """
    if (own.scale, own.offset) != (1, 0) or dtype.kind != "u":
        product = product._replace(scale=1.0, offset=0.0, unit=None)
    if own.name and not is_named:
        product = product.under(named_band(own.name))
    return own.under(product)
