"""Cameras that move: those of DJI, Autel and Workswell on drones, FLIR's in a hand, and phones."""

import re

from pipelines.readers.interface import FileInfo, Reader, Shot

_SHOT = re.compile(
    r"DJI_(?P<time>[0-9]{14})_(?P<number>[0-9]+)_"
    r"(?:(?P<thermal>T|THRM)|[VWZ]|WIDE|ZOOM)(?![a-z])[^/]*$",
    re.IGNORECASE,
)


class Drones(Reader):
    shape = r"DJI_0{14}_"
    role_words = {"infrared": "thrm radiometric", "visible": "w wide z zoom"}
    moving_words = "img vid dsc pxl dji flir irx"

    def identify(self, key: str) -> FileInfo | None:
        if not (name := _SHOT.search(key)):
            return None
        shot = Shot(name["number"], name.span("time"), is_thermal=bool(name["thermal"]))
        return FileInfo(key, named_at=name.start(), shot=shot)
