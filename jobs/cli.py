"""The command line: its subcommands, and how their outcomes become exit codes."""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import fusion
from jobs.commands.dictionary import dictionary
from jobs.commands.doctor import doctor
from jobs.commands.export import export
from jobs.commands.fuse import fuse
from jobs.commands.methods import methods
from jobs.commands.report import report
from jobs.commands.scene import scene
from jobs.commands.score import score
from jobs.commands.train import train
from jobs.commands.tune import tune
from jobs.help import GroupedHelp
from jobs.output import ExitCode, complain
from pipelines.errors import TablesNeededError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (fuse, score, train, tune, export, dictionary, scene, report, methods, doctor):
    app.command(cls=GroupedHelp)(command)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Fuse images from several sensors, over whole archives."""
    if version or context.invoked_subcommand is None:
        print(f"nightfuse {fusion.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str]) -> NoReturn:
    usual_handler = signal.signal(signal.SIGTERM, _stop_cleanly)
    try:
        sys.exit(app(arguments, prog_name="nightfuse", standalone_mode=False))
    except TablesNeededError as error:
        complain(error.args[0], lines=error.args[1:])
    except fusion.NightfuseError as error:
        complain(str(error))
    except typer.TyperException as error:
        complain(error.format_message())
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
    sys.exit(ExitCode.NOT_STARTED)


def _stop_cleanly(number: int, frame: object) -> NoReturn:
    """Unwind, so that finished work is recorded. A second signal must not cut that short."""
    signal.signal(number, lambda *_: None)
    complain("told to stop; what is finished is kept", "warning")
    sys.exit(128 + number)
