"""Image fusion: arrays in, arrays out. The names in `__all__` are kept in every later release."""

from fusion.api import check, fuse, score
from fusion.errors import FusionWarning, InputError, NightfuseError, SettingsError
from fusion.method import Method, Sample, Window

__version__ = "0.1.0"
__all__ = [
    "FusionWarning",
    "InputError",
    "Method",
    "NightfuseError",
    "Sample",
    "SettingsError",
    "Window",
    "check",
    "fuse",
    "score",
]
