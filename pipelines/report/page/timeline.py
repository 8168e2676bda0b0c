"""The markup of each night. The page holds the newest, and the others lie in files beside it."""

from dataclasses import dataclass, field

from pipelines.cluster.nodes import product_version
from pipelines.report.findings.footage import Night
from pipelines.report.findings.wording import counted, night_title
from pipelines.report.folder import Folder, hash_of
from pipelines.report.page.rendering import render
from pipelines.words import natural_order

_MOST_NIGHTS_IN_PAGE = 7
_MOST_BYTES_IN_PAGE = 40_000  # An idle night writes the page too.


@dataclass
class Timeline:
    markup: list[str] = field(default_factory=list)
    """Of the newest nights."""
    nights: int = 0
    cameras: list[str] = field(default_factory=list)
    index: str = ""
    """The file that lists each night's date, title and file."""


def write_timeline(nights: list[Night], folder: Folder) -> Timeline:
    """A night that has not changed keeps its file."""
    if not nights:
        return Timeline()
    index = []
    for night in nights:
        identity = hash_of(f"{product_version()} {night}".encode(errors="replace"))
        key = folder.reuse("night", identity) or folder.put_data("night", _markup(night), identity)
        title = f"{night_title(night.day)}: {counted(night.events, 'event')}"
        index.append((str(night.day or "untimed"), title, key))

    in_page: list[str] = []
    for markup in map(_markup, nights[:_MOST_NIGHTS_IN_PAGE]):
        if sum(map(len, [*in_page, markup])) > _MOST_BYTES_IN_PAGE:
            break
        in_page.append(markup)
    cameras = sorted({camera for night in nights for camera in night.lanes}, key=natural_order)
    return Timeline(in_page, len(nights), cameras, folder.put_data("list", index))


def _markup(night: Night) -> str:
    return render("night.html", night=night)
