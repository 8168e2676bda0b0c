"""Putting a model in OUTPUT, if it is the best that OUTPUT has seen, and saying what it is worth.

Every model that is compared is validated here, on the same scenes: a stored score may be of others.
"""

from functools import cached_property
from typing import NamedTuple

from fusion.catalogue import create_method
from fusion.errors import SettingsError
from fusion.method import Method
from fusion.methods import models
from fusion.methods.learned.card import card_of
from fusion.methods.learned.files import encode_checked
from fusion.methods.learned.validation import Validation, merit, warnings_about
from fusion.quality.differences import paired_difference
from fusion.tasks import INFRARED_VISIBLE
from pipelines.errors import MissingError
from pipelines.storage import Store
from pipelines.training.journal import MODEL, Metrics
from pipelines.training.names import digest
from pipelines.training.run import TrainingRun

_BASELINES = ("average", "maximum")


class Validator:
    """Validates any model on a run's held-out scenes, in this process, and each only once."""

    def __init__(self, run: TrainingRun) -> None:
        self.run = run
        self._known: dict[bytes, Validation] = {}

    def of_model(self, model: bytes, name: str = MODEL) -> Validation:
        if model not in self._known:
            self._known[model] = self._of(self.run.course.trainable.method_with(model, name))
        return self._known[model]

    @cached_property
    def of_start(self) -> Validation | None:
        course = self.run.course
        if course.start is None:
            return None
        return self.of_model(encode_checked(course.trainable.files.kind, course.start, ""))

    @cached_property
    def of_baselines(self) -> dict[str, Validation]:
        return {name: self._of(create_method(name, INFRARED_VISIBLE, {})) for name in _BASELINES}

    def _of(self, method: Method) -> Validation:
        run = self.run
        pairs = run.split.validation_pairs()
        return run.course.trainable.validate(method, pairs, run.settings.objective)


class Delivery(NamedTuple):
    location: str
    """OUTPUT's model, or else the file in the run's own folder."""
    metrics: Metrics
    objections: list[str]
    """Why the model is not recommended."""
    warnings: list[str]
    replaced: str | None = None
    """What became of another run's model."""


def deliver(validator: Validator, folder: Store, output: Store) -> Delivery:
    """Offer the model in `folder` to OUTPUT."""
    run, model = validator.run, folder.read(MODEL)
    try:
        present, version = output.fetch(MODEL)
    except MissingError:  # At once, since a job that is told to stop has only seconds.
        present, version = model, output.publish(MODEL, model)
    own, objective = validator.of_model(model), run.settings.objective
    place, objections = output.locate(MODEL), _objections(validator, own)
    warnings = warnings_about(own.metrics, run.course.trainable.searched)
    delivered = Delivery(place, own.metrics, objections, warnings)
    withheld = delivered._replace(location=folder.locate(MODEL))
    if present == model:
        return delivered

    try:
        theirs = validator.of_model(present, place).metrics
    except SettingsError as error:
        return withheld._replace(warnings=[*warnings, f"{error}, so it is left as it is"])
    scores = (
        f"its {objective} is {theirs[objective]:.4f}, and this one's {own.metrics[objective]:.4f}"
    )
    is_of_this_run = (card := card_of(present)) is not None and card.run == run.card.run
    if merit(own.metrics, objective) <= merit(theirs, objective):
        return withheld._replace(objections=[*objections, f"{place} is no worse: {scores}"])
    if not is_of_this_run:  # Else its copy is still in the run's folder.
        if objections:
            return withheld._replace(warnings=[*warnings, f"{place} is left as it is"])
        key = f"replaced/{digest(present)}{models.SUFFIX}"
        output.publish(key, present)
        replaced = f"The model that was in {place} is now {output.locate(key)}: {scores}"
        delivered = delivered._replace(replaced=replaced)
    output.swap(MODEL, model, version)
    return delivered


def _objections(validator: Validator, own: Validation) -> list[str]:
    score, objective = own.metrics["score"], validator.run.settings.objective
    baselines = {name: each.metrics["score"] for name, each in validator.of_baselines.items()}
    best, objections = max(baselines, key=baselines.__getitem__), []
    if score <= baselines[best]:
        objections.append(
            f"it scores {score:.3f}, and the method {best}, which needs no training, "
            f"{baselines[best]:.3f}: train for longer"
        )
    if start := validator.of_start:
        gain = paired_difference(own.merits(objective), start.merits(objective))
        if not gain.is_gain:
            objections.append(
                f"it is not clearly better than its start (gain in {objective} over "
                f"{gain.pairs} held-out scene(s): {gain}): keep that one, or train for longer"
            )
    return objections
