"""`nightfuse fuse`."""

from typing import Annotated

from typer import Option

from fusion.errors import SettingsError
from jobs.demo import prepare_demo
from jobs.options import ConfigFile, Flags, takes, usual_config
from jobs.output import ExitCode
from jobs.runs import carry_out
from pipelines.config.jobs import FuseConfig
from pipelines.config.models import with_a_variant_for_each_model
from pipelines.fuse.fusing import plan_fusing


@takes(FuseConfig)
def fuse(
    flags: Flags,
    config: ConfigFile = None,
    demo: Annotated[bool, Option("--demo", help="Fuse the synthetic demo archive.")] = False,
) -> ExitCode:
    """Fuse what is new or changed in an archive.

    Without INPUT and OUTPUT it follows $NIGHTFUSE_CONFIG, else ./nightfuse.toml; with neither, it
    fuses a synthetic demo archive.
    """
    input = flags.get("input")
    if demo and (input or config):
        raise SettingsError("--demo takes no INPUT, OUTPUT or --config")
    if not (input or config or demo):
        config = usual_config()
    if not (input or config):
        flags["input"], flags["output"] = prepare_demo()
    return carry_out(with_a_variant_for_each_model(FuseConfig.load(config, flags)), plan_fusing)
