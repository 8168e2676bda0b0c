"""`nightfuse fuse`."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from fusion.errors import SettingsError
from jobs.options import ConfigFile, Flags, takes
from jobs.output import ExitCode, say
from jobs.runs import carry_out
from pipelines.archive.demo import make_demo_archive
from pipelines.cluster.nodes import vanishes_with_job
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.fusing import plan_fusing

_CONFIG_VARIABLE, _CONFIG_FILE = "NIGHTFUSE_CONFIG", "nightfuse.toml"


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
        config = _usual_config()
    if not (input or config):
        flags["input"], flags["output"] = _prepare_demo()
    chosen = FuseConfig.load(config, flags)
    return carry_out(chosen, partial(plan_fusing, chosen))


def _usual_config() -> str | None:
    local = _CONFIG_FILE if Path(_CONFIG_FILE).exists() else None
    return os.environ.get(_CONFIG_VARIABLE) or local


def _prepare_demo() -> tuple[str, str]:
    if os.access(Path.cwd(), os.W_OK) and not vanishes_with_job(Path.cwd()):
        folder = Path.cwd() / "nightfuse-demo"
    else:
        folder = Path(tempfile.gettempdir()) / f"nightfuse-demo-{os.getuid()}"
    say("No archive was named, so this fuses the demo archive, which is synthetic.")
    make_demo_archive(folder / "input")
    return str(folder / "input"), str(folder / "output")
