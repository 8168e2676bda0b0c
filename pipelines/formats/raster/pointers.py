"""VRT and DIMAP files, which hold no pixels but name the files that do.

GDAL is given a copy that holds only elements known to name nothing else, and in which each file
has a plain name that the reader alone can resolve.
"""

import posixpath
import re
from typing import NamedTuple
from xml.etree import ElementTree

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.documents import read_xml
from pipelines.storage import File

MAX_NAMED_FILES = 1024
_POINTER = re.compile(r"\.vrt$|\.dim$|(?<![^/])DIM_[^/]+\.xml$", re.IGNORECASE)
_VRT_ELEMENTS = """VRTDataset SRS GeoTransform GCPList GCP VRTRasterBand MaskBand ColorInterp
    Description NoDataValue HideNoDataValue Offset Scale UnitType ColorTable Entry SimpleSource
    ComplexSource AveragedSource SourceFilename SourceBand SourceProperties SrcRect DstRect NODATA
    UseMaskBand ScaleOffset ScaleRatio LUT ColorTableComponent Exponent SrcMin SrcMax DstMin DstMax
    Metadata MDI"""
_VRT_DROPPED = "Overview OverviewList Histograms CategoryNames GDALRasterAttributeTable OpenOptions"
_VRT_ATTRIBUTES = """rasterXSize rasterYSize dataAxisToSRSAxisMapping coordinateEpoch dataType band
    blockXSize blockYSize resampling RasterXSize RasterYSize DataType BlockXSize BlockYSize xOff
    yOff xSize ySize Projection Id Info Pixel Line X Y Z c1 c2 c3 c4 domain key"""
_DIMAP_PARTS = """Metadata_Id Metadata_Identification Raster_Dimensions Raster_Data Data_Access
    Geoposition Coordinate_Reference_System Image_Interpretation"""
_DIMAP_ATTRIBUTES = "version tile_R tile_C unit ntiles_R ntiles_C nrows ncols"
_CRS = re.compile(r"\s*(?:EPSG:\d+|urn:ogc:def:crs:[\w:.]+|[A-Z_]+\[[^\\]*\])?\s*", re.IGNORECASE)


class Pointer(NamedTuple):
    driver: str
    document: bytes
    named: dict[str, str]
    """The location of each file, by its name in the document."""


def is_pointer(name: str) -> bool:
    return bool(_POINTER.search(name))


def read_pointer(file: File) -> Pointer:
    root = read_xml(file)
    named: dict[str, str] = {}

    def renamed(path: str | None) -> str:
        return named.setdefault(resolved(path or "", str(file)), f"part{len(named)}")

    with blaming(str(file)):
        if root.tag == "VRTDataset":
            _clean_vrt(root)
            for element in root.iter("SourceFilename"):
                element.text, element.attrib = renamed(element.text), {"relativeToVRT": "1"}
        elif root.tag == "Dimap_Document":
            _clean_dimap(root)
            for element in root.iter("DATA_FILE_PATH"):
                element.attrib = {"href": renamed(element.get("href"))}
        else:
            raise InputError("it is neither a VRT nor a DIMAP document")
        if not 0 < len(named) <= MAX_NAMED_FILES:
            raise InputError(f"it names {len(named)} files, not 1 to {MAX_NAMED_FILES}")
    driver = "VRT" if root.tag == "VRTDataset" else "DIMAP"
    return Pointer(driver, ElementTree.tostring(root), {name: at for at, name in named.items()})


def resolved(path: str, base: str) -> str:
    """The location that `path` stands for in the file at `base`. Nothing is looked up."""
    path = re.sub(r"^/vsis3/", "s3://", path.strip().replace("\\", "/")).removeprefix("file://")
    if "://" not in path and not path.startswith("/"):
        path = f"{base.rpartition('/')[0]}/{path}"
    protocol, separator, rest = path.rpartition("://")
    return protocol + separator + posixpath.normpath(rest)


def _clean_vrt(element: ElementTree.Element) -> None:
    kind = element.get("subClass", element.get("subclass", "VRTSourcedRasterBand"))
    if kind != "VRTSourcedRasterBand" or element.tag not in _VRT_ELEMENTS.split():
        raise InputError(
            f"it uses {element.tag if kind == 'VRTSourcedRasterBand' else kind}, and only VRTs "
            "that mosaic, stack, crop or scale are read: store it as a GeoTIFF"
        )
    element.attrib = {key: text for key, text in element.items() if key in _VRT_ATTRIBUTES.split()}
    _require_crs(element.text if element.tag == "SRS" else element.get("Projection"))
    for child in list(element):
        if child.tag in _VRT_DROPPED.split() or (
            child.tag == "Metadata" and child.get("domain") != "RPC"
        ):
            element.remove(child)
        else:
            _clean_vrt(child)


def _clean_dimap(root: ElementTree.Element) -> None:
    root[:] = [part for part in root if part.tag in _DIMAP_PARTS.split()]
    for element in root.iter():
        # GDAL finds elements and attributes in any case, and takes one for the other.
        element[:] = [child for child in element if not _may_name_a_file(child.tag)]
        element.attrib = {
            key: text
            for key, text in element.items()
            if key in _DIMAP_ATTRIBUTES.split() or (key, element.tag) == ("href", "DATA_FILE_PATH")
        }
        if element.tag.upper().endswith(("_CS_CODE", "_CRS_CODE")):
            _require_crs(element.text)


def _may_name_a_file(tag: str) -> bool:
    return tag != "DATA_FILE_PATH" and tag.upper().endswith(("_PATH", "HREF"))


def _require_crs(text: str | None) -> None:
    """GDAL would also take the name of a file, or a URL."""
    if not _CRS.fullmatch(text or ""):
        raise InputError("its CRS is neither WKT nor an EPSG code")
