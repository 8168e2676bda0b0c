"""Reading the small text files that come with images, within limits."""

from xml.etree import ElementTree

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.storage import File

MAX_DOCUMENT_BYTES = 32 * 2**20


def read_document(file: File, most_bytes: int = MAX_DOCUMENT_BYTES) -> bytes:
    if file.size > most_bytes:
        with blaming(str(file)):
            raise InputError(f"it is over the limit of {most_bytes // 2**20} MB for such a file")
    return file.read()


def read_xml(file: File) -> ElementTree.Element:
    with blaming(str(file)):
        return parse_xml(read_document(file))


def parse_xml(data: bytes) -> ElementTree.Element:
    """Without namespaces. The parser fetches no entity, and limits how far they swell."""
    root = ElementTree.fromstring(data)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
