"""The options of `train` and `tune`."""

from typing import Any

import pydantic

from fusion.aaf.recipes import SETTINGS, Recipe, make_recipe
from fusion.errors import SettingsError, unknown_name
from fusion.tasks import INFRARED_VISIBLE
from pipelines.config.jobs import ArchiveConfig

_TRIALS = 20
_TRIAL_SETTINGS = {"steps": 400, "validations": 4}


class TrainConfig(ArchiveConfig):
    recipe: str | None = None

    def recipe_for(self, *, on_gpu: bool) -> Recipe:
        if self.task != INFRARED_VISIBLE.name:
            raise SettingsError(f"AAF trains on {INFRARED_VISIBLE.name} scenes, not {self.task}")
        return make_recipe(self.recipe or ("tuned" if on_gpu else "quick"), self._recipe_settings())

    def _recipe_settings(self) -> dict[str, Any]:
        return self.set


class TuneConfig(TrainConfig):
    """Here `workers` are those of one trial."""

    @property
    def trials(self) -> int:
        given = self.set.get("trials", _TRIALS)
        try:
            return pydantic.TypeAdapter(pydantic.PositiveInt).validate_python(given)
        except pydantic.ValidationError:
            raise SettingsError(f"trials={given!r}: expected a whole number above 0") from None

    def _recipe_settings(self) -> dict[str, Any]:
        for key in self.set.keys() - {*SETTINGS, "trials"}:
            raise unknown_name("setting", key, [*SETTINGS, "trials"])
        return _TRIAL_SETTINGS | {key: self.set[key] for key in self.set.keys() - {"trials"}}
