"""Image fusion: arrays in, arrays out. The names in `__all__` are kept in every later release."""

import typing

from fusion import lazy
from fusion.errors import FusionWarning, InputError, NightfuseError, SettingsError

if typing.TYPE_CHECKING:
    from fusion.api import check, fuse, score
    from fusion.method import Method, Sample, Window

__getattr__, __dir__ = lazy.attach(
    __name__,
    dict.fromkeys(("check", "fuse", "score"), "fusion.api")
    | dict.fromkeys(("Method", "Sample", "Window"), "fusion.method"),
)
__version__ = "0.2.0"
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
