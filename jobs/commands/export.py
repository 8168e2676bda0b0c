"""`nightfuse export`."""

from typing import Annotated

from typer import Argument, Option

from fusion.errors import SettingsError
from fusion.methods.learned.onnx import SUFFIX, needing_the_extra
from jobs.output import say
from jobs.words import as_table
from pipelines.storage import Store


def export(
    method: Annotated[str, Argument(metavar="METHOD", help="learned-pyramid or aaf.")],
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help=f"Ends in {SUFFIX}.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as weights=FILE.")
    ] = None,
) -> None:
    """Write a network as an ONNX model, for a camera or another runtime."""
    if not output.endswith(SUFFIX):
        raise SettingsError(f"{output}: expected a name that ends in {SUFFIX}")
    with needing_the_extra():
        from fusion.methods.learned.onnx.export import exported

    model, card = exported(
        method, as_table(settings or [], "--set"), lambda at: Store.at(at).read()
    )
    Store.at(output).publish("", model)
    say(f"Model:       {output}")
    if card:
        say(f"It is:       {card}")
    say(f"Use it with: nightfuse fuse INPUT OUTPUT --method onnx --set weights={output}")
