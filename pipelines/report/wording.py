"""Numbers, times and names as the page words them."""

import math
import re
from datetime import datetime

_RUN_NAME = re.compile(r"0*(\d+)-(\d{8}T\d{6})Z-\w+")
_LONGEST_TEXT = 400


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


def run_title(name: str) -> str:
    if not (match := _RUN_NAME.fullmatch(name)):
        return name
    started = datetime.fromisoformat(match[2])
    return f"run {match[1]}, {started.day} {started:%b}"


def clipped(text: str) -> str:
    """The middle is cut, since a message ends with its cause, and a path with its name."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} … {text[-half:]}"
