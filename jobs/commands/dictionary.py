"""`nightfuse dictionary`."""

from jobs.options import ConfigFile, Flags, takes
from jobs.output import ExitCode, counted, progress, say, say_list
from pipelines.config.jobs import DictionaryConfig

_MOST_LISTED = 10


@takes(DictionaryConfig, without=("camera", "gpus_per_worker"))
def dictionary(flags: Flags, config: ConfigFile = None) -> ExitCode:
    """Learn a dictionary for the sparse methods from an archive.

    Its settings are atom_count, max_atoms, rounds, patches and seed.
    """
    from fusion.methods.sparse.learning.recipes import LEARNERS  # It loads SciPy.
    from pipelines.training.dictionaries import (
        DICTIONARY_KEY,
        PICTURE_KEY,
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
