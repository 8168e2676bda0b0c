"""Numbers, times and names as the page words them."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache

from fusion.quality.health import Doubt

_RUN_NAME = re.compile(r"0*(\d+)-(\d{8}T\d{6})Z-\w+")
_LONGEST_TEXT, _LONGEST_NAME = 400, 80
_MOST_NAMED = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float | None, like: float | None = None) -> str:
    """About three digits; or as many decimals as `like` gets, so that a column lines up."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    size = abs(like or value)
    decimals = 2 - math.floor(math.log10(size)) if size else 0
    return f"{value:,.{min(max(decimals, 0), 6)}f}"


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return figure(seconds)
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def length_of_time(seconds: float) -> str:
    """Of footage, to the second or the minute."""
    minutes, seconds = divmod(max(round(seconds), 1), 60)
    parts = {"h": minutes // 60, "min": minutes % 60, "s": seconds if minutes < 10 else 0}
    return " ".join(f"{count}\N{NO-BREAK SPACE}{unit}" for unit, count in parts.items() if count)


def clock(after_noon: float) -> str:
    return f"{datetime.min + timedelta(hours=12, seconds=after_noon):%H:%M:%S}"


def night_title(evening: date | None) -> str:
    if evening is None:
        return "Scenes that tell no time"
    morning = evening + timedelta(1)
    return f"{evening:%a} {evening.day} {evening:%b} to {morning:%a} {morning.day} {morning:%b %Y}"


@lru_cache(maxsize=1024)
def run_title(name: str) -> str:
    return f"run {run_number(name)}, {day}" if (day := run_day(name)) else name


def run_number(name: str) -> int:
    return int(match[1]) if (match := _RUN_NAME.fullmatch(name)) else 0


def run_day(name: str) -> str:
    if not (match := _RUN_NAME.fullmatch(name)):
        return ""
    started = datetime.fromisoformat(match[2])
    return f"{started.day} {started:%b}"


def listed(names: Sequence[str]) -> str:
    """Short enough for a headline."""
    shown = [name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…" for name in names]
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED - 1 :] = [f"{len(shown) - _MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def doubt_of(code: str) -> Doubt | None:
    """None for one that only a later release knows."""
    return next((doubt for doubt in Doubt if doubt == code), None)


def clipped(text: str) -> str:
    """The middle is cut, since a message ends with its cause, and a path with its name."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} … {text[-half:]}"
