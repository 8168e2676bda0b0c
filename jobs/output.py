"""Talking to the user: plain lines, progress, and exit codes."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from enum import IntEnum

from fusion._support.urls import without_secrets

_LOG_EVERY_SECONDS = 10


class ExitCode(IntEnum):
    DONE = 0
    SCENES_FAILED = 1
    NOT_STARTED = 2


def say(line: str) -> None:
    print(_printable(line), flush=True)


def complain(message: str, kind: str = "error", lines: Sequence[str] = ()) -> None:
    for line in (f"{kind}: {message}", *lines):
        print(_printable(line), file=sys.stderr, flush=True)


def say_list(title: str, lines: Sequence[str], most: int | None) -> None:
    if not lines:
        return
    say(f"{title} ({len(lines)}):")
    for line in lines[:most]:
        say(f"  {line}")
    if most is not None and len(lines) > most:
        say(f"  ... and {len(lines) - most} more")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function that takes how many more are done: a bar on a terminal, lines in a log."""
    if sys.stdout.isatty() and total:
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
            task = bar.add_task(unit, total=total)
            yield lambda count: bar.advance(task, count)
        return

    started, done, due = time.monotonic(), 0, 0.0

    def log(count: int) -> None:
        nonlocal done, due
        done, elapsed = done + count, time.monotonic() - started
        if done and (elapsed >= due or done == total):
            say(f"{done:,}/{total:,} {unit} after {timedelta(seconds=round(elapsed))}")
            due = elapsed + _LOG_EVERY_SECONDS

    yield log


def _printable(text: str) -> str:
    """File names may hold line breaks and terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in without_secrets(text))
