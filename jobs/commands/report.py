"""`nightfuse report`."""

from typing import Annotated

from typer import Argument

from fusion.errors import SettingsError
from jobs.options import ConfigFile
from jobs.output import say
from pipelines.config.jobs import EitherConfig
from pipelines.output.runs.records import REPORT_KEY
from pipelines.storage import Store


def report(
    output: Annotated[str | None, Argument(metavar="OUTPUT")] = None, config: ConfigFile = None
) -> None:
    """Write OUTPUT/report.html again, from what OUTPUT holds.

    With --config, the output and the storage options of both sides come from that file.
    """
    from pipelines.report import write_report

    if config:
        settings = EitherConfig.load(config, {"output": output})
        store, input_store = settings.output_store, settings.input_store
    elif output:
        store, input_store = Store.at(output), None
    else:
        raise SettingsError("give OUTPUT, or --config")
    write_report(store, input_store=input_store)
    say(f"Report: {store.locate(REPORT_KEY)}")
