"""Read the names of Maxar's, Airbus's and Planet's files that hold a pan band, or all the bands."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

_TILE = r"(?:_R\d+C\d+)?"
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_PANS = ("p", "panchromatic")
_NAMES = {
    sensor: re.compile(rf"(?<![^/]){name}\.\w+$", re.IGNORECASE)
    for sensor, name in {
        "maxar": rf"(?P<time>\d\d[A-Z]{{3}}\d+)-(?P<role>[PM])(?P<level>[123][A-Z]{{2}}){_TILE}"
        r"-(?P<order>[^/]+_P\d{3})",
        "pleiades": r"IMG_(?P<order>PHR1[AB])_(?P<role>P|MS)_(?P<time>\d{14})\d?_"
        rf"(?P<level>[A-Z]{{3}})_(?P<number>[^/]+?){_TILE}",
        "spot": r"IMG_(?P<order>SPOT[67]|S[67])_(?P<role>P|MS)_(?P<time>\d{14})\d?_"
        rf"(?P<level>[A-Z]{{3}})_(?P<number>[^/]+?){_TILE}",
        "skysat": r"(?P<order>(?P<time>\d{8}_\d{6})_ss[^/]+)_(?P<role>panchromatic|analytic)"
        r"(?P<level>(?:_dn)?(?:_clip)?)",
    }.items()
}
VENDOR_SHAPE = re.compile(r"-[PM]0[A-Z]{2}[-_]|IMG_(?:PHR|SPOT|S)0|_0{6}_ss", re.IGNORECASE)
"""A quick test, on a name whose digits are all 0."""


class Named(NamedTuple):
    sensor: str
    role: str
    order: tuple[str, ...]
    """What the pan and the bands of one scene have in common."""
    number: str
    """The job that made the file, where its time and not its order tells the scene."""
    taken_at: datetime | None


def vendor_name(key: str) -> Named | None:
    for sensor, pattern in _NAMES.items():
        if found := pattern.search(key):
            role = "pan" if found["role"].lower() in _PANS else "multispectral"
            order = sensor, found["order"].upper(), found["level"].upper()
            return Named(
                sensor, role, order, found.groupdict().get("number", ""), _time(found["time"])
            )
    return None


def _time(text: str) -> datetime | None:
    """Maxar writes `17AUG01103059`."""
    if (month := text[2:5].upper()) in _MONTHS:
        text = f"20{text[:2]}{_MONTHS.index(month) + 1:02d}{text[5:]}"
    with suppress(ValueError):
        return datetime.strptime(text.replace("_", "").ljust(14, "0")[:14], "%Y%m%d%H%M%S")
    return None
