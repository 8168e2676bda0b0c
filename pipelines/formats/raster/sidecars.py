"""The files beside an image that place, describe or mask it.

GDAL reads them beside a blank stand-in in memory. So it sees no name of the user's, and no file
that the scene's fingerprint does not cover.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import affine

from fusion.engine.tiles import Region
from fusion.errors import InputError
from fusion.scene.preparation import MAX_BANDS
from fusion.sources.resampling import Affine
from fusion.sources.source import Derived, Pixels, Source, both
from pipelines.errors import blaming
from pipelines.formats.documents import read_document, read_xml
from pipelines.formats.picture import Band, Georeference, Picture, Reading, bands_of
from pipelines.formats.sensor_models import Rpcs, sensor_model_of
from pipelines.storage import File

RPB, DIMAP_RPC, ISD = "rpb", "dimap rpc", "isd"
"""Kinds of sidecar that hold RPCs, and whose names a product's reader gives."""
_SIDECAR = re.compile(r"\.(?:\w\ww|\w{3,4}w|wld|prj|xml|msk|rpb|imd)$|_rpc\.txt$", re.IGNORECASE)
_STAND_IN = "IMG_x_R1C1"
_RPCS = {  # With the names under which GDAL looks for them.
    RPB: f"{_STAND_IN}.RPB",
    "rpc text": f"{_STAND_IN}_RPC.TXT",
    DIMAP_RPC: "RPC_x.XML",
    ISD: f"{_STAND_IN}.XML",
}


def is_sidecar(name: str) -> bool:
    """Whether it looks like one, of some image."""
    return bool(_SIDECAR.search(name))


def sidecar_names(image: str) -> dict[str, list[str]]:
    """By kind, the names that an image's sidecars may have, the best first."""
    stem, _, suffix = image.rpartition(".")
    world = f".{suffix[:1]}{suffix[-1:]}w", f".{suffix}w", ".wld"
    return {
        "world": in_either_case(stem, *world),
        "crs": in_either_case(stem, ".prj"),
        "auxiliary": [f"{image}.aux.xml"],
        "mask": in_either_case(image, ".msk"),
        RPB: in_either_case(stem, ".rpb"),
        "rpc text": [*in_either_case(stem, "_rpc.txt"), f"{stem}_RPC.txt"],
    }


def in_either_case(stem: str, *endings: str) -> list[str]:
    return [stem + spelt for ending in endings for spelt in (ending.lower(), ending.upper())]


class Sidecars:
    """Those that one image has."""

    def __init__(self, image: File) -> None:
        self._files, self.mask = image.sidecars, image.sidecars.get("mask")
        self._bands: list[Band] = []
        self._nodata = self._crs = self._transform = self._model = None
        if auxiliary := self._files.get("auxiliary"):
            read_xml(auxiliary)  # GDAL would pass over a damaged one.
            with self._stand_in(auxiliary, f"{_STAND_IN}.tif.aux.xml", MAX_BANDS) as raster:
                self._bands, self._nodata = bands_of(raster), raster.nodata
                self._crs, self._model = raster.crs, sensor_model_of(raster)
                if not raster.transform.is_identity:
                    self._transform = Affine(*raster.transform[:6])

    def amend(self, reading: Reading) -> Reading:
        def describe(own: list[Band], dtype: Any) -> list[Band]:
            # The stand-in's first band is grey, whatever the sidecar says.
            said = (
                b._replace(colour="undefined") if b.colour == "gray" else b for b in self._bands
            )
            return reading.describe(list(map(Band.under, own, said)) or own, dtype)

        nodata = self._nodata if reading.nodata is None else reading.nodata
        return replace(reading, describe=describe, nodata=nodata)

    def placed(self, picture: Picture, mask: Source | None) -> Picture:
        """As in GDAL, `.aux.xml` wins over the image's own tags, and those over a world file."""
        crs, transform = picture.georeference or (picture.crs, None)
        transform = self._transform or transform or self._read("world", _world_transform)
        crs = self._crs or crs or (self._read("crs", _projection) if transform else None)
        if DIMAP_RPC in self._files and not crs:
            transform = None  # The world files of a primary product count in pixels.
        return replace(
            picture,
            pages=[_Masked(page, mask) if mask else page for page in picture.pages],
            georeference=Georeference(crs, transform) if transform else None,
            sensor_model=self._rpcs() or self._model or picture.sensor_model,
        )

    def _rpcs(self) -> Rpcs | None:
        for kind in filter(self._files.__contains__, _RPCS):
            with self._stand_in(self._files[kind], _RPCS[kind]) as raster:
                if raster.rpcs:
                    return Rpcs(raster.rpcs)
                if kind != ISD:  # That of an orthorectified order has none.
                    raise InputError("it holds no whole set of RPCs")
        return None

    def _read(self, kind: str, parse: Any) -> Any:
        if file := self._files.get(kind):
            with blaming(str(file)):
                return parse(read_document(file).decode("utf-8-sig", errors="replace"))
        return None

    @contextmanager
    def _stand_in(self, file: File, name: str, bands: int = 1) -> Iterator[Any]:
        from rasterio import MemoryFile

        from pipelines.formats.gdal import gdal

        folder = uuid.uuid4().hex
        reading = gdal(GDAL_PAM_ENABLED=True, GDAL_DISABLE_READDIR_ON_OPEN=False)
        with blaming(str(file)), reading, ExitStack() as stack:
            blank = stack.enter_context(MemoryFile(dirname=folder, filename=f"{_STAND_IN}.tif"))
            blank.open(driver="GTiff", width=1, height=1, count=bands, dtype="float64").close()
            stack.enter_context(MemoryFile(read_document(file), dirname=folder, filename=name))
            with blank.open(driver="GTiff") as raster:
                yield raster


class _Masked(Derived):
    def __init__(self, source: Source, mask: Source) -> None:
        super().__init__(source)
        if mask.shape != source.shape:
            raise InputError("its .msk file is of another size")
        self._mask, self.has_gaps = mask, True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        return Pixels(values, both(valid, self._mask.read(region).values[..., 0] > 0))


def _world_transform(text: str) -> Affine:
    transform = Affine(*affine.loadsw(text)[:6])
    if not transform.step > 0:
        raise InputError("its pixels have no size")
    return transform


def _projection(text: str) -> Any:
    from rasterio.crs import CRS

    crs = CRS.from_wkt(text.strip())
    return CRS.from_epsg(code) if (code := crs.to_epsg()) else crs
