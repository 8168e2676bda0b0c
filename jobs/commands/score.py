"""`nightfuse score`."""

from jobs.options import ConfigFile, Flags, takes
from jobs.output import ExitCode
from jobs.runs import carry_out
from pipelines.config.jobs import ScoreConfig
from pipelines.fuse.scoring import plan_scoring


@takes(ScoreConfig, ("input", "fused", "output"), without=("set", "gpus_per_worker"))
def score(flags: Flags, config: ConfigFile = None) -> ExitCode:
    """Score images that another tool fused from an archive, into OUTPUT's table and report."""
    return carry_out(ScoreConfig.load(config, flags), plan_scoring)
