"""The options of `train` and `tune`."""

from typing import TYPE_CHECKING, Annotated, Any

import pydantic

from fusion.errors import SettingsError, unknown_name
from fusion.learned.method import trainable_named
from fusion.learned.settings import TrainingSettings
from fusion.tasks import INFRARED_VISIBLE
from pipelines.config.flags import Flag
from pipelines.config.jobs import ArchiveConfig

if TYPE_CHECKING:
    from fusion.learned.trainable import Trainable

_TRIALS = 20
_TRIAL_SETTINGS = {"steps": 400, "validations": 4}


class TrainConfig(ArchiveConfig):
    recipe: Annotated[
        str | None,
        Flag("quick, tuned, paper or paper-cpu. [default: tuned on GPUs, else quick]", "NAME"),
    ] = None

    @property
    def trainable(self) -> "type[Trainable]":
        return trainable_named("aaf")

    def settings_for(self, *, on_gpu: bool) -> TrainingSettings:
        if self.task != INFRARED_VISIBLE.name:
            raise SettingsError(
                f"networks train on {INFRARED_VISIBLE.name} scenes, not {self.task}"
            )
        default = "tuned" if on_gpu and "tuned" in self.trainable.recipes else "quick"
        return self.trainable.settings_of(self.recipe or default, self._changes())

    def _changes(self) -> dict[str, Any]:
        return self.set


class TuneConfig(TrainConfig):
    workers: Annotated[pydantic.PositiveInt | None, Flag("Of each trial. [default: 1]", "N")] = None

    @property
    def trials(self) -> int:
        given = self.set.get("trials", _TRIALS)
        try:
            return pydantic.TypeAdapter(pydantic.PositiveInt).validate_python(given)
        except pydantic.ValidationError:
            raise SettingsError(f"trials={given!r}: expected a whole number above 0") from None

    @property
    def free_weights(self) -> tuple[str, ...]:
        """The loss weights to search: those that the user did not fix."""
        if free := tuple(name for name in self.trainable.searched if name not in self.set):
            return free
        raise SettingsError("every loss weight is set, so nothing is left to search: use train")

    def _changes(self) -> dict[str, Any]:
        known = [*self.trainable.Settings.names(), "trials"]
        for key in self.set.keys() - known:
            raise unknown_name("setting", key, known)
        return _TRIAL_SETTINGS | {key: self.set[key] for key in self.set.keys() - {"trials"}}
