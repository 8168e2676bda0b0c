"""Image fusion: arrays in, arrays out. The names in `__all__` are kept in every later release."""

import typing

import lazy_loader

if typing.TYPE_CHECKING:
    from fusion.api import check, fuse, score
    from fusion.errors import FusionWarning, InputError, NightfuseError, SettingsError
    from fusion.method import Method, Sample, Window

# Loaded on first use, so that Ray's own processes start quickly.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "errors": ["FusionWarning", "InputError", "NightfuseError", "SettingsError"],
        "api": ["check", "fuse", "score"],
        "method": ["Method", "Sample", "Window"],
    },
)
__version__ = "0.3.0"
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
