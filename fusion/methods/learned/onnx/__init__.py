"""The way in and out for any network: the method `onnx`, and `export`. Both need an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from fusion.errors import SettingsError

SUFFIX = ".onnx"
SURVEY, SURVEYED, COLOUR = "survey", "surveyed", "colour"
"""The optional inputs and the second output of an exported model: see docs/guides/training.md."""
METADATA = "nightfuse."
"""Begins the keys under which a model may hold its own settings."""


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SettingsError(f"{error.name} is missing: pip install 'nightfuse[onnx]'") from None
