"""A source's XMP, less what would be untrue of a result."""

import re
from collections.abc import Container
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

_MOST_BYTES = 65_000  # A JPEG holds no more.
_OF_THE_FILE = re.compile(
    r"Orientation|Image(Width|Length|Height)|Pixel[XY]Dimension|BitsPerSample|SamplesPerPixel"
    r"|Compression|PhotometricInterpretation|format|InstanceID|Thumbnails|HasExtendedXMP|Tlinear.*"
)
# Edits that a viewer would make once more, and pictures or clips that follow the file's own.
_UNTRUE_SCHEMAS = re.compile(r"camera-raw-settings|hdr-gain-map|ns\.google\.com/photos/(?!.*pano)")


def kept_xmp(packet: Any, without: Container[str] = ()) -> bytes:
    """Prefixes stay as they are, since mapping tools look for a maker's as plain text."""
    if isinstance(packet, tuple) and len(packet) == 1:  # From a TIFF's tag of the type UNDEFINED.
        [packet] = packet
    if not isinstance(packet, bytes) or len(packet) > _MOST_BYTES or b"<!DOCTYPE" in packet:
        return b""

    def is_untrue(node: Any) -> bool:
        is_named = node.localName in without or _OF_THE_FILE.fullmatch(node.localName)
        return bool(is_named or _UNTRUE_SCHEMAS.search(node.namespaceURI or ""))

    try:
        document = minidom.parseString(packet.strip(b"\0 \n"))
        for element in document.getElementsByTagName("*"):
            for attribute in list(filter(is_untrue, element.attributes.values())):
                if attribute.prefix != "xmlns":
                    element.removeAttribute(attribute.name)
            if is_untrue(element) and element.parentNode:
                element.parentNode.removeChild(element)
        kept = "".join(node.toxml() for node in document.childNodes).encode()
    except (ExpatError, RecursionError, LookupError, ValueError):
        return b""
    return kept if len(kept) <= _MOST_BYTES else b""
