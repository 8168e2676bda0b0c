"""Network video recorders. Their times are read as any path's are; here is what some add."""

from pipelines.readers.interface import Reader

_DAHUA = r"\[[A-Z]\]\[\d+@\d+\]\[\d+\]"  # What triggered a recording.
_SYNOLOGY = r"(?:(?<=\d{6}-\d{10})|(?<=\d{6}-\d{13}))-\d\Z"
# A random number for each file. The folder of a recording adds the camera's serial number.
_AXIS = r"(?<=\d{8}_\d{6})_(?i:(?P<own>[0-9A-F]{4})(?:_(?P<serial>[0-9A-F]{12}))?)(?![^/])"


class Recorders(Reader):
    after_time = f"{_DAHUA}|{_SYNOLOGY}|{_AXIS}"
