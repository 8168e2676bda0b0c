"""Names under which a method's records are stored, so that their classes may move or be renamed."""

from collections.abc import Callable
from typing import TypeVar

Record = TypeVar("Record", bound=type)

RECORDS: dict[str, type] = {}


def stored_as(name: str) -> Callable[[Record], Record]:
    """Name a named tuple or dataclass that a survey returns. Fields may be added, with defaults."""

    def register(record: Record) -> Record:
        RECORDS[name] = record
        return record

    return register
