"""Cameras that move: DJI's and Autel's drones, FLIR's hand-held cameras, and phones."""

import re

from pipelines.readers.interface import FileInfo, Reader, Shot

_SHOT = re.compile(
    r"DJI_(?P<time>[0-9]{14})_(?P<number>[0-9]+)_(?P<camera>[TVWZ])(?![a-z])[^/]*$", re.IGNORECASE
)


class Drones(Reader):
    shape = r"DJI_0{14}_"
    role_words = {"visible": "w z"}  # DJI's wide and zoom cameras.
    moving_words = "img vid dsc pxl dji flir irx"

    def identify(self, key: str) -> FileInfo | None:
        if not (name := _SHOT.search(key)):
            return None
        shot = Shot(name["number"], name.span("time"), is_thermal=name["camera"] in "Tt")
        return FileInfo(key, named_at=name.start(), shot=shot)
