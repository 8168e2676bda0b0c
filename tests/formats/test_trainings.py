"""Trainings that earlier releases left half done go on where they stopped.

Commit ec49ccb made `trainings-1.zip` from six synthetic pairs, with the flags below. `train` was
stopped after step 4 of 8, and `tune` after 3 of 4 trials. TensorBoard's files were left out.
Commit a9afc84 made `trainings-2.zip` likewise, and both jobs were killed. Never make the zips anew.
"""

import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from fusion.methods.learned.aaf.weights import load_weights
from fusion.methods.learned.card import card_of
from fusion.quality.metrics.overall import score_of
from pipelines.storage import Store
from pipelines.training import run as planning
from pipelines.training.config import TrainConfig, TuneConfig
from pipelines.training.delivery import Validator
from pipelines.training.hardware import Hardware
from pipelines.training.jobs import open_search
from pipelines.training.journal import Journal
from pipelines.training.migration import score_anew
from pipelines.training.recorder import train_and_record
from support.commands import nightfuse

TINY = ["--workers=1", "--gpus-per-worker=0"] + [
    f"--set={setting}" for setting in ("width=4", "stages=1", "crop=16", "batch=2", "crops=2")
]
# A run's folder is named after how its sources are read, too.
TRAIN = [*TINY, "--set=steps=8", "--set=validations=2", "--camera={camera}"]
TRAIN += ["--range=infrared=7000:8000", "--register=1,0", "--bands=3,2,1", "--nodata=infrared=0"]
TUNE = [*TINY, "--set=steps=2", "--set=validations=1", "--set=alpha8=3"]


def run(command, case, *flags):
    result = nightfuse(command, case.locate("in"), case.locate("out"), *flags)
    assert result.returncode == 0, result.stderr


def journals(case):
    keys = (key for key in case.list() if key.endswith("journal.json"))
    return {key: json.loads(case.read(key)) for key in keys}


def folders(case):
    return {key.partition("/")[0] for key in Store.at(case.locate("out/runs")).list()}


def test_a_training_resumes_from_its_checkpoint(connected, unpack):
    case = unpack("trainings-1.zip", "train")
    [(key, then)], before = journals(case).items(), folders(case)
    run("train", case, *TRAIN)
    now = journals(case)[key]
    assert folders(case) == before
    assert (now["resumed_from"], now["step"], now["outcome"]) == (4, 8, "finished")
    assert now["former_validations"] == then["validations"]
    assert now["validations"]["4"]["q_g"] == pytest.approx(
        then["validations"]["4"]["q_g"], abs=1e-3
    )
    assert "out/model.safetensors" in case.list()


def test_a_search_keeps_its_trials_and_runs_only_the_rest(connected, unpack):
    case = unpack("trainings-1.zip", "tune")
    then, before = journals(case), folders(case)
    run("tune", case, *TUNE, "--set=trials=4", "--set=seeds=0")
    now = journals(case)
    assert folders(case) == before
    assert (len(then), len(now)) == (3, 4)
    for key, old in then.items():
        assert (now[key]["started"], now[key]["former_validations"]) == (
            old["started"],
            old["validations"],
        )
        assert now[key]["best"]["score"] == pytest.approx(
            score_of(now[key]["best"])
        )  # One scene's.
    trials = pq.read_table(io.BytesIO(case.read("out/trials.parquet"))).to_pylist()
    assert [trial["origin"] for trial in trials] == ["paper", "recipe", "search", "search"]
    assert {f"{trial['folder']}/journal.json" for trial in trials} == set(map(case.locate, now))


def planned(kind, case, **options):
    """The second release's runs are checked without Ray, which does nothing new with them."""
    config = kind(input=case.locate("in"), output=case.locate("out"), **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "find_hardware", lambda *_: Hardware(1, 0, False, 0))
        patch.setattr(planning.NodeCheck, "require_of_all_nodes", lambda *_: None)
        return planning.plan_run(config, *planning.open_course(config))


def test_a_fine_tuning_of_the_second_release_is_found_and_goes_on(unpack):
    case = unpack("trainings-2.zip", "train")
    cameras = {"camera": "{camera}/*", "cameras": {"gate": {"register": "1,0"}}}
    settings = {"start": "tuned", "steps": 40, "validations": 4, "batch": 2, "crop": 32}
    run = planned(TrainConfig, case, method="learned-pyramid", set=settings, **cameras)
    assert folders(case) == {run.card.run}
    score_anew(run.folder, Validator(run))
    [key] = (key for key in run.folder.list() if key.endswith("checkpoint.safetensors"))
    training = run.training()
    training.restore(run.folder.read(key), key)
    assert next(train_and_record(run, training)).validation == 2
    assert list(Journal.read(run.folder).validations) == [10, 20]


def test_a_search_of_the_second_release_first_runs_the_trial_that_was_killed(unpack):
    case = unpack("trainings-2.zip", "tune")
    settings = {"width": 4, "stages": 1, "crop": 16, "batch": 2, "crops": 2, "trials": 6}
    settings |= {"steps": 20, "validations": 2} | {f"alpha{n}": 0 for n in range(1, 9)}
    search = open_search(Validator(planned(TuneConfig, case, set=settings)))
    outcomes = {trial.journal.outcome: trial for trial in search.trials}
    assert outcomes.keys() == {"failed", "finished", "unfinished"}
    assert outcomes["finished"] is search.defaults
    assert [search.begin().key for _ in range(2)] == [outcomes["unfinished"].key, "trials/003"]


def test_a_journal_and_a_model_of_the_third_release_open():
    stored = Store.at(Path(__file__).with_name("stored"))
    journal = Journal.model_validate_json(stored.read("journal-2.json"))
    card = card_of(stored.read("aaf-model-2.safetensors"))
    assert (journal.outcome, journal.best_step) == ("finished", card.step)
    assert (card.metrics["score"], card.held_out.count) == (journal.best["score"], 1)
    assert load_weights(stored.locate("aaf-model-2.safetensors")).digest
