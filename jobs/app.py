"""The subcommands of `nightfuse`."""

from typing import Annotated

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
