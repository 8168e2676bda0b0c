"""Which step a training keeps, which model OUTPUT keeps, and what a model says of itself."""

from itertools import islice

import onnx
import pytest

import fusion
from fusion.errors import InputError, SettingsError
from fusion.methods import models
from fusion.methods.learned.aaf.weights import FILES
from fusion.methods.learned.card import Card, card_of
from fusion.methods.learned.files import digest_of
from fusion.methods.learned.validation import Validation
from pipelines.storage import Store
from pipelines.training.delivery import Validator, deliver
from pipelines.training.journal import MODEL, Journal
from pipelines.training.recorder import train_and_record
from support.commands import nightfuse
from support.images import write_pairs

TINY = {"width": 4, "stages": 1, "crop": 16, "batch": 2, "crops": 2}


def scripted(run, values, metric="score"):
    """A training whose validations give these values."""
    training, values = run.training(), iter(values)
    training.validate = lambda pairs: Validation([{"score": 0.5, metric: next(values)}], [])
    return training


@pytest.mark.parametrize(("objective", "best"), [("score", 2), ("q_cv", 3)])
def test_the_best_validated_step_is_kept_and_not_the_last(plan, objective, best):
    run = plan(**TINY, steps=4, validations=4, objective=objective)
    training = scripted(run, [0.5, 0.7, 0.4, 0.6], objective)
    weights = [
        FILES.read(MODEL, lambda _: training.model()) for _ in train_and_record(run, training)
    ]
    kept = FILES.read(run.folder.locate(MODEL))
    assert [digest_of(each) == digest_of(kept) for each in weights].index(True) + 1 == best
    assert Journal.read(run.folder).best_step == card_of(run.folder.read(MODEL)).step == best


def test_patience_stops_a_training_and_counts_across_a_resumption(plan):
    run = plan(**TINY, steps=9, validations=9, patience=2)
    first, second = scripted(run, [0.5, 0.7, 0.6]), scripted(run, [0.65, 0.9])
    list(islice(train_and_record(run, first), 3))
    second.restore(first.checkpoint(), "checkpoint")
    assert [report.is_last for report in train_and_record(run, second)] == [True]
    journal = Journal.read(run.folder)
    assert (journal.outcome, journal.step, journal.best_step) == ("finished", 4, 2)


def test_an_objective_that_no_scene_defines_is_refused(plan):
    run = plan(**TINY, steps=1, objective="glare_detail")
    with pytest.raises(InputError, match="glare_detail is defined for none"):
        list(train_and_record(run, run.training()))


def test_a_model_and_its_export_say_what_made_them(plan, tmp_path):
    other = write_pairs(tmp_path / "other", "xyz").url
    run = plan(**TINY, steps=1, validation=other)
    [report] = train_and_record(run, run.training())
    card = card_of(run.folder.read(MODEL))
    assert (card.trained_on.archive, card.trained_on.count) == (str(tmp_path / "in"), 10)
    assert (card.held_out.archive, card.held_out.first_names) == (other, ["x", "y", "z"])
    assert (card.version, card.metrics) == (fusion.__version__, report.metrics)

    path, weights = tmp_path / "mine.onnx", f"--set=weights={run.folder.locate(MODEL)}"
    assert str(card) in nightfuse("export", "aaf", "-o", path, weights).stdout
    said = {each.key: each.value for each in onnx.load(path).metadata_props}
    assert Card.model_validate_json(said["nightfuse.card"]) == card


def test_scenes_that_are_trained_on_cannot_validate(plan, tmp_path):
    with pytest.raises(SettingsError, match="is in both"):
        plan(validation=str(tmp_path / "in"))


@pytest.fixture
def offer(plan, tmp_path):
    """Delivers a model as a run's own: the bundled one, or one that has learned nothing."""

    def offer(name, **settings):
        run = plan(**(settings or TINY))
        run.folder.publish(MODEL, run.training().model() if name == "new" else FILES.fetch(name))
        return deliver(Validator(run), run.folder, Store.at(tmp_path / "out"))

    return offer


def test_a_useless_model_is_not_recommended_and_a_better_one_replaces_it_aloud(offer, tmp_path):
    place = tmp_path / "out" / MODEL
    assert "needs no training" in offer("new").objections[0]
    useless, better = place.read_bytes(), offer("tuned")
    assert (better.objections, better.location) == ([], str(place))
    assert place.read_bytes() == FILES.fetch("tuned")
    [copy] = (tmp_path / "out/replaced").iterdir()
    assert copy.read_bytes() == useless
    assert str(copy) in better.replaced
    assert offer("tuned") == better._replace(replaced=None)


def test_a_worse_model_replaces_none(offer, tmp_path):
    offer("tuned")
    worse = offer("new")
    assert "is no worse" in worse.objections[-1]
    assert "/runs/" in worse.location
    assert (tmp_path / "out" / MODEL).read_bytes() == FILES.fetch("tuned")


@pytest.mark.parametrize(
    "present",
    [b"damaged", models.read_bundled("learned-pyramid-tuned")],
    ids=["damaged", "pyramid"],
)
def test_a_model_that_cannot_be_compared_stays(offer, tmp_path, present):
    Store.at(tmp_path / "out").publish(MODEL, present)
    delivery = offer("tuned")
    assert "left as it is" in delivery.warnings[-1]
    assert "/runs/" in delivery.location
    assert (tmp_path / "out" / MODEL).read_bytes() == present


def test_a_model_that_is_no_better_than_its_start_is_not_recommended(offer):
    [objection] = offer("tuned", start="tuned").objections
    assert "not clearly better than its start" in objection
