"""Airbus's orders, of Pléiades and SPOT 6 and 7: `IMG_x_R1C1.JP2`, `DIM_x.XML` and `RPC_x.XML`."""

import re

from pipelines.formats.picture import Description, named_band
from pipelines.formats.raster.sidecars import DIMAP_RPC, in_either_case
from pipelines.readers.interface import RGB, FileInfo, Product, Reader, untiled
from pipelines.readers.metadata import RADIANCE, REFLECTANCE, number_of, parsed, text_of, time_of
from pipelines.spec import METADATA, Part

_BANDS = {"P": "pan", "B0": "blue", "B1": "green", "B2": "red", "B3": "nir"}
_CHANNELS = {"RED": "B2", "GREEN": "B1", "BLUE": "B0", "ALPHA": "B3"}
_PREFIX = re.compile(r"(?<![^/])(?:IMG|DIM)_(?=[^/]+$)")


class Airbus(Reader):
    shape = r"IMG_(?:PHR|SPOT|S)0"
    names = {
        rf"(?<![^/])IMG_(?P<order>{satellites})_(?P<mark>(?:(?P<pan>P)|MS)_)(?P<time>\d{{14}})\d?_"
        r"(?P<level>[A-Z]{3})_(?P<number>[^/]+?)(?:_R\d+C\d+)?\.\w+$": Product(
            sensor, stacks=(RGB, (*RGB, "nir"))
        )
        for sensor, satellites in {"pleiades": "PHR1[AB]", "spot": "SPOT[67]|S[67]"}.items()
    }
    time_layout = "%Y%m%d%H%M%S"
    takes_renamed = True

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        """A DIM file that is given as the image is its own metadata."""
        if not _PREFIX.search(whole := untiled(info.key)):
            return {}
        dims, rpcs = (in_either_case(_PREFIX.sub(new, whole), ".xml") for new in ("DIM_", "RPC_"))
        return {METADATA: dims if info.order or info.key in dims else [], DIMAP_RPC: rpcs}

    def describe(self, part: Part, metadata: bytes) -> Description:
        """The file's bands are in the order of display, the document's in that of wavelength."""
        root = parsed(metadata)
        processing = text_of(root, "RADIOMETRIC_PROCESSING") or "BASIC"
        tag = "Band_Reflectance" if processing == "REFLECTANCE" else "Band_Radiance"
        unit = REFLECTANCE if processing == "REFLECTANCE" else RADIANCE
        measured = {text_of(group, "BAND_ID"): group for group in root.iter(tag)}
        order = [text_of(root, f"{name}_CHANNEL") or usual for name, usual in _CHANNELS.items()]
        shown = [name for name in order if name in (measured or order)]
        bands = []
        for name in ["P"] if "P" in (*measured, *order) else shown:
            bands.append(named_band(_BANDS.get(name, name)))
            if name in measured and processing in ("BASIC", "LINEAR_STRETCH", "REFLECTANCE"):
                gain, bias = (number_of(measured[name], term) for term in ("GAIN", "BIAS"))
                bands[-1] = bands[-1]._replace(scale=1 / gain, offset=bias, unit=unit)
        return Description(tuple(bands), taken_at=time_of(root, "IMAGING_DATE", "IMAGING_TIME"))
