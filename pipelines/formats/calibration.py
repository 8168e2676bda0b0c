"""What a product's metadata file says of its bands, and of when it was taken."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.documents import read_document, read_xml
from pipelines.formats.picture import Band, Description, named_band
from pipelines.storage import File

RADIANCE, REFLECTANCE = "W/(m2 sr um)", "reflectance"
_SENTINEL_2_BANDS = [f"B{number}" for number in (*range(1, 9), "8A", *range(9, 13))]
_MAXAR_BANDS = {"P": "pan", "C": "coastal", "B": "blue", "G": "green", "Y": "yellow", "R": "red"}
_MAXAR_BANDS |= {"RE": "rededge", "N": "nir", "N2": "nir2"}
_AIRBUS_BANDS = {"P": "pan", "B0": "blue", "B1": "green", "B2": "red", "B3": "nir"}
_AIRBUS_CHANNELS = {"RED": "B2", "GREEN": "B1", "BLUE": "B0", "ALPHA": "B3"}
_STATEMENT = re.compile(r'^\s*(\w+)\s*=\s*"?([^";\r\n]*)', re.MULTILINE)


class ProductMetadata:
    def __init__(self, file: File) -> None:
        self._name = str(file)
        self._read = next(read for name, read in _READERS.items() if name.search(self._name))
        with blaming(self._name):
            is_xml = self._name.lower().endswith(".xml")
            self._root = read_xml(file) if is_xml else _statements(read_document(file))

    def of(self, band: str | None) -> Description:
        """For the file that holds `band`, or else for the one that holds them all."""
        with blaming(self._name):
            try:
                return self._read(self._root, band or "")
            except (LookupError, ValueError, ZeroDivisionError) as error:
                raise InputError(f"it is damaged, or lacks a value: {error}") from None


def in_utc(text: str | None) -> str | None:
    """An ISO time as UTC, with no zone."""
    if not text:
        return None
    moment = datetime.fromisoformat(text.strip())
    return (moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment).isoformat()


def _statements(data: bytes) -> Element:
    """The `KEY = value` lines of MTL and IMD files, as the XML that their makers also deliver."""
    path = [Element("root")]
    for key, value in _STATEMENT.findall(data.decode(errors="replace")):
        if key == "END_GROUP":
            path = path[:-1] or path
            continue
        is_group = key in ("GROUP", "BEGIN_GROUP")
        path[-1].append(element := Element(value.strip() if is_group else key.upper()))
        element.text = value.strip()
        path += [element] if is_group else []
    if len(path) > 1 or not len(path[0]):
        raise InputError("the file is truncated or damaged")
    return path[0]


def _text(root: Element, *tags: str) -> str | None:
    """Of the first of these tags that occurs, where it first does."""
    return next((element.text for tag in tags for element in root.iter(tag)), None)


def _number(root: Element, *tags: str) -> float:
    if (text := _text(root, *tags)) is None:
        raise KeyError(tags[0])
    return float(text)


def _landsat(root: Element, band: str) -> Description:
    """A Level-2 file gives its own figures first, and then those of its Level-1 source."""
    date, time = _text(root, "DATE_ACQUIRED"), _text(root, "SCENE_CENTER_TIME")
    number = band.removeprefix("B")
    bands: tuple[Band, ...] = ()
    for quantity, names, unit in (
        ("TEMPERATURE", [f"ST_B{number}"], "K"),
        ("REFLECTANCE", [number], REFLECTANCE),
        ("RADIANCE", [number, f"{number}_VCID_1"], RADIANCE),
    ):
        scale, offset = ([f"{quantity}_{term}_BAND_{n}" for n in names] for term in ("MULT", "ADD"))
        if not bands and _text(root, *scale):
            bands = (Band(None, "undefined", _number(root, *scale), _number(root, *offset), unit),)
    return Description(bands, taken_at=in_utc(f"{date}T{time}") if date and time else None)


def _sentinel_2(root: Element, band: str) -> Description:
    """From processing baseline 04.00 on, 1000 was added to the counts."""
    steps = _number(root, "BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
    offsets = {
        _SENTINEL_2_BANDS[int(element.attrib["band_id"])]: float(element.text or "")
        for tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET")
        for element in root.iter(tag)
    }
    offset = offsets[band] if offsets else 0.0
    bands = (Band(None, "undefined", 1 / steps, offset / steps, REFLECTANCE),)
    return Description(bands, taken_at=in_utc(_text(root, "PRODUCT_START_TIME")))


def _maxar(root: Element, band: str) -> Description:
    def bands() -> Iterator[Band]:
        for group in (each for each in root.iter() if each.tag.startswith("BAND_") and len(each)):
            named = named_band(_MAXAR_BANDS.get(group.tag[5:], group.tag[5:]))
            if enhancement == "acomp":
                yield named._replace(scale=1e-4, unit=REFLECTANCE)
            elif enhancement == "off" and _text(group, "EFFECTIVEBANDWIDTH"):
                scale = _number(group, "ABSCALFACTOR") / _number(group, "EFFECTIVEBANDWIDTH")
                yield named._replace(scale=scale, unit=RADIANCE)
            else:  # It was stretched for display.
                yield named

    enhancement = (_text(root, "RADIOMETRICENHANCEMENT") or "off").lower()
    time = _text(root, "FIRSTLINETIME", "EARLIESTACQTIME")
    return Description(tuple(bands()), taken_at=in_utc(time))


def _airbus(root: Element, band: str) -> Description:
    """The file's bands are in the order of display, and the document's in that of wavelength."""
    processing = _text(root, "RADIOMETRIC_PROCESSING") or "BASIC"
    tag = "Band_Reflectance" if processing == "REFLECTANCE" else "Band_Radiance"
    unit = REFLECTANCE if processing == "REFLECTANCE" else RADIANCE
    measured = {_text(group, "BAND_ID"): group for group in root.iter(tag)}
    order = [_text(root, f"{name}_CHANNEL") or usual for name, usual in _AIRBUS_CHANNELS.items()]
    bands = []
    for name in (
        ["P"] if "P" in (*measured, *order) else (n for n in order if n in (measured or order))
    ):
        bands.append(named_band(_AIRBUS_BANDS.get(name, name)))
        if name in measured and processing in ("BASIC", "LINEAR_STRETCH", "REFLECTANCE"):
            gain, bias = (_number(measured[name], term) for term in ("GAIN", "BIAS"))
            bands[-1] = bands[-1]._replace(scale=1 / gain, offset=bias, unit=unit)
    date, time = _text(root, "IMAGING_DATE"), _text(root, "IMAGING_TIME")
    return Description(tuple(bands), taken_at=in_utc(f"{date}T{time}") if date and time else None)


def _planet(root: Element, band: str) -> Description:
    scales = (float(element.text or "") for element in root.iter("reflectanceCoefficient"))
    bands = tuple(Band(scale=scale, unit=REFLECTANCE) for scale in scales)
    return Description(bands, taken_at=in_utc(_text(root, "acquisitionDateTime")))


_READERS = {
    re.compile(pattern, re.IGNORECASE): read
    for pattern, read in {
        r"_MTL\.(txt|xml)$": _landsat,
        r"/MTD_MSIL\w+\.xml$": _sentinel_2,
        r"/DIM_[^/]+\.xml$": _airbus,
        r"_metadata\w*\.xml$": _planet,
        r"\.(imd|xml)$": _maxar,
    }.items()
}
