"""Options that give a moment, or a length of time."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeFloat

from pipelines.times import parse_time

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "min": 60, "s": 1}
_TERM = re.compile(r"(\d+(?:\.\d+)?) *(d|h|min|m|s) *")


def _moment(value: Any, time_of_day: time) -> datetime:
    """A date alone gets that time of day."""
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(str(value).strip()), time_of_day)
    with suppress(ValueError, OverflowError):
        return parse_time(str(value))
    raise ValueError("expected a date or a time, such as 2026-12-24 or 2026-12-24T18:00")


def _seconds(value: Any) -> Any:
    if not isinstance(value, str) or re.fullmatch(r"[\d.]+", value):
        return value
    if _TERM.sub("", value := value.strip().lower()) or not value:
        raise ValueError("expected a length of time, such as 6h, 1h30m or 90s")
    return sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(value))


Since = Annotated[datetime, BeforeValidator(partial(_moment, time_of_day=time.min))]
Until = Annotated[datetime, BeforeValidator(partial(_moment, time_of_day=time.max))]
Duration = Annotated[NonNegativeFloat, BeforeValidator(_seconds)]
"""In seconds."""
