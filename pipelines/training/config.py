"""The options of `train` and `tune`."""

from typing import Annotated

from pydantic import PositiveInt

from pipelines.config.flags import Flag
from pipelines.config.jobs import ArchiveConfig


class TrainConfig(ArchiveConfig):
    method: Annotated[str, Flag("The network.", "NAME")] = "aaf"
    recipe: Annotated[
        str | None, Flag("A named set of settings. [default: quick; tuned on GPUs]", "NAME")
    ] = None


class TuneConfig(TrainConfig):
    workers: Annotated[PositiveInt | None, Flag("Of each trial.", "N")] = 1
