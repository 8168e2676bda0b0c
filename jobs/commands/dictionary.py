"""`nightfuse dictionary`."""

from typing import Annotated

from typer import Option

from jobs import options
from jobs.output import ExitCode, counted, progress, say, say_list

Learner = Annotated[
    str | None,
    Option(
        "--learner",
        metavar="NAME",
        help="ksvd, mod, mod-joint, clustered-pca, oriented, non-negative, coupled or data. "
        "[default: ksvd]",
    ),
]
_MOST_LISTED = 10


def dictionary(
    input: options.Input = None,
    output: options.Output = None,
    config: options.Config = None,
    learner: Learner = None,
    settings: options.Settings = None,
    task: options.Task = None,
    source: options.Sources = None,
    manifest: options.Manifest = None,
    ranges: options.Ranges = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    register: options.Register = None,
    time_tolerance: options.TimeTolerance = None,
    only: options.Only = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    wait: options.Wait = None,
    timeout: options.Timeout = None,
    max_failures: options.MaxFailures = None,
) -> ExitCode:
    """Learn a dictionary for the sparse methods from an archive.

    Its settings are atom_count, max_atoms, rounds, patches and seed.
    """
    flags = options.as_config_keys(locals())
    from fusion.sparse.learning.recipes import LEARNERS  # It loads SciPy.
    from pipelines.training.dictionaries import (
        DICTIONARY_KEY,
        PICTURE_KEY,
        DictionaryConfig,
        DictionaryRun,
    )

    chosen = DictionaryConfig.load(config, flags)
    run = DictionaryRun(chosen)
    scenes = counted(len(run.archive.scenes), f"{chosen.task} scene")
    say(f"{chosen.input_store.url}: sampling {len(run.scenes):,} of {scenes}")
    examples = run.sample(progress)
    say_list("Failed", run.failures, _MOST_LISTED)
    learned, objectives = run.learn(examples, progress)
    run.publish(learned)

    location = chosen.output_store.locate(DICTIONARY_KEY)
    say(
        f"Learned {len(learned.atoms):,} atoms from {len(examples):,} patches: the objective went "
        f"from {objectives[0]:.4g} to {objectives[-1]:.4g}."
    )
    say(f"Dictionary:  {location}")
    say(f"Picture:     {chosen.output_store.locate(PICTURE_KEY)}")
    say(
        f"Use it with: nightfuse fuse INPUT OUTPUT --task {chosen.task} "
        f"--method {LEARNERS[chosen.learner].method} --set dictionary={location}"
    )
    return ExitCode.SCENES_FAILED if len(run.failures) > chosen.max_failures else ExitCode.DONE
