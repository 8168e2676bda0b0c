"""Running a subcommand, and turning its outcome into an exit code."""

import signal
import sys
from collections.abc import Sequence
from functools import cache
from typing import NoReturn

import typer

import fusion
from jobs.output import ExitCode, complain
from pipelines.errors import TablesNeededError
from pipelines.memory import starting_up


def run(arguments: Sequence[str]) -> NoReturn:
    usual_handler = signal.signal(signal.SIGTERM, _stop_cleanly)
    try:
        sys.exit(_app()(arguments, prog_name="nightfuse", standalone_mode=False))
    except TablesNeededError as error:
        complain(error.args[0], lines=error.args[1:])
    except fusion.NightfuseError as error:
        complain(str(error))
    except typer.TyperException as error:
        complain(error.format_message())
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
    sys.exit(ExitCode.NOT_STARTED)


@cache
def _app() -> typer.Typer:
    with starting_up():
        from jobs.app import app
    return app


def _stop_cleanly(number: int, frame: object) -> NoReturn:
    """Unwind, so that finished work is recorded. A second signal must not cut that short."""
    signal.signal(number, lambda *_: None)
    complain("told to stop; what is finished is kept", "warning")
    sys.exit(128 + number)
