"""`nightfuse doctor`."""

from jobs.options import ConfigFile, Flags, takes, usual_config
from jobs.output import ExitCode, counted, say
from pipelines.cluster.session import Resources
from pipelines.config.archive import ArchiveConfig
from pipelines.config.jobs import EitherConfig
from pipelines.doctor import examine
from pipelines.doctor.rights import Locations

_OWN_FLAGS = {"input", "output", "workers", "gpus_per_worker", "wait"}


@takes(ArchiveConfig, without=ArchiveConfig.model_fields.keys() - _OWN_FLAGS)
def doctor(flags: Flags, config: ConfigFile = None) -> ExitCode:
    """Check this machine and every node, and say what to mend.

    It checks versions, GPUs, codecs, scratch space, and the rights on INPUT and OUTPUT. Without
    those two it follows $NIGHTFUSE_CONFIG, else ./nightfuse.toml.
    """
    if not (flags.get("input") or config):
        config = usual_config()
    has_locations = bool(flags.get("input") or config)
    job = EitherConfig.load(
        config, flags if has_locations else flags | {"input": ".", "output": "."}
    )
    locations = Locations(job.input_store, job.output_store) if has_locations else None

    problems = 0
    for section in examine(locations, Resources(job.workers, job.gpus_per_worker or 0, job.wait)):
        say(section.name)
        for finding in section.findings:
            say(f"  {'ok' if finding.is_fine else 'MEND':<5} {finding.topic:<8} {finding.text}")
            problems += not finding.is_fine
    if not has_locations:
        say("No rights were checked: give INPUT and OUTPUT, or --config.")
    say(f"{counted(problems, 'thing')} to mend." if problems else "Nothing to mend.")
    return ExitCode.NOT_STARTED if problems else ExitCode.DONE
