"""What the page needs to tell temperatures: a small grid of them, and a palette's scale."""

import json
from typing import Any, NamedTuple

import numpy as np

from fusion.engine.tiles import whole
from fusion.methods.classic.thermal_colour import ThermalColour
from fusion.sources.display import read_within
from fusion.sources.source import ArraySource, Pixels
from pipelines.output.ledger.table import Row
from pipelines.report.pictures.reopening import Sources

_SIDE = 400
_STOPS, _TICKS = 18, 5


class Scale(NamedTuple):
    colours: list[str]
    labels: list[str]
    """Both are evenly spaced, from cold to hot."""


def grid_of(degrees: Pixels) -> list[list[Any]]:
    """Rows of tenths of a degree, with None where the thermal does not see."""
    source = ArraySource(degrees.values, valid=degrees.valid)
    values, valid = read_within(source, whole(source.shape), _SIDE)
    tenths = np.rint(10 * np.nan_to_num(values[..., 0])).astype(int)
    return np.ma.array(tenths, mask=False if valid is None else ~valid).tolist()


def scale_of(row: Row, sources: Sources) -> Scale | None:
    """For a result of `thermal-colour`, whose palette spans the infrared's range."""
    if row["method"] != "thermal-colour":
        return None
    paint = ThermalColour(ThermalColour.Settings(**json.loads(row["settings"]))).colouring(None)
    stops = np.rint(255 * paint.of(np.linspace(0, 1, _STOPS, dtype=np.float32))).astype(np.uint8)
    labels = ["cold", "hot"]
    if sources.thermometer:
        degrees = sources.thermometer.degrees(np.linspace(*sources.scene.ranges[0], _TICKS))
        labels = ["" if np.isnan(each) else f"{each:.1f} °C" for each in degrees]
    return Scale([f"#{stop.tobytes().hex()}" for stop in stops], labels)
