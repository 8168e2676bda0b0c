"""Learners by name: the examples that each takes from a scene, and its settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pydantic
from pydantic import Field

from fusion._support.arrays import Floats
from fusion.errors import SettingsError, unknown_name
from fusion.method import Window
from fusion.methods.sparse.dictionary import MAX_DICTIONARY_ATOMS, Dictionary
from fusion.methods.sparse.learning.clustered_pca import clustered_pca
from fusion.methods.sparse.learning.common import Rounds, pick_signals, root_mean_square
from fusion.methods.sparse.learning.coupled import coupled
from fusion.methods.sparse.learning.ksvd import ksvd
from fusion.methods.sparse.learning.mod import mod, mod_joint
from fusion.methods.sparse.learning.non_negative import non_negative
from fusion.methods.sparse.learning.oriented import oriented
from fusion.methods.sparse.omp import omp
from fusion.methods.sparse.patches import PATCH_SIDE, Positions, cut_patches, random_places
from fusion.methods.sparse.resampling import degrade

_LEAST_CONTRAST = 0.02  # As the norm of a patch. Flatter ones hold little but noise.
_OVERSAMPLING = 3  # Makes up for them.


def _details(planes: Floats, top: Positions, left: Positions) -> Floats:
    return cut_patches(planes, top, left).details.reshape(-1, PATCH_SIDE**2)


def _pixels(planes: Floats, top: Positions, left: Positions) -> Floats:
    details, means = cut_patches(planes, top, left)
    return (details + means[..., None]).reshape(-1, PATCH_SIDE**2)


def _source_pairs(planes: Floats, top: Positions, left: Positions) -> Floats:
    details = cut_patches(planes, top, left).details
    return np.stack([details[:-1], details[1:]], axis=2).reshape(-1, 2, PATCH_SIDE**2)


def _resolution_pairs(planes: Floats, top: Positions, left: Positions) -> Floats:
    return np.stack([_details(degrade(planes), top, left), _details(planes, top, left)], axis=1)


def _data(signals: Floats, *, atom_count: int, max_atoms: int, seed: int) -> Rounds:
    """The patches themselves."""
    dictionary = Dictionary.normalised(pick_signals(signals, atom_count, seed))
    rebuilt = omp(signals, dictionary, max_atoms=max_atoms).rebuild(dictionary)
    yield dictionary, root_mean_square(signals - rebuilt)


class Learner(NamedTuple):
    learn: Callable[..., Rounds]
    cut_examples: Callable[[Floats, Positions, Positions], Floats]
    method: str
    """The method that it was made for."""
    defaults: Mapping[str, int]
    """Every setting that `learn` takes, but the seed."""


def _defaults(atom_count: int, max_atoms: int | None, rounds: int | None = 30) -> dict[str, int]:
    values = {"atom_count": atom_count, "max_atoms": max_atoms, "rounds": rounds}
    return {name: value for name, value in values.items() if value is not None}


LEARNERS = {
    "ksvd": Learner(ksvd, _details, "sr", _defaults(512, 8)),
    "mod": Learner(mod, _source_pairs, "jsr", _defaults(256, 10)),
    "mod-joint": Learner(mod_joint, _source_pairs, "gjsr", _defaults(512, 10)),
    "clustered-pca": Learner(clustered_pca, _details, "gsr", _defaults(256, None)),
    "oriented": Learner(oriented, _details, "asr", _defaults(7 * 256, 5)),
    "non-negative": Learner(non_negative, _pixels, "nnsr", _defaults(256, None, 15)),
    "coupled": Learner(coupled, _resolution_pairs, "coupled-sr", _defaults(512, 5, 15)),
    "data": Learner(_data, _details, "rsr", _defaults(256, 5, None)),
}


class LearnerSettings(pydantic.BaseModel):
    """All that decides a dictionary, but the images. What its learner has no use for is None."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    learner: str
    patches: int = Field(50_000, ge=1, le=5_000_000)
    seed: int = Field(0, ge=0)
    atom_count: int = Field(ge=8, le=MAX_DICTIONARY_ATOMS)
    max_atoms: int | None = Field(None, ge=1, le=PATCH_SIDE**2)
    rounds: int | None = Field(None, ge=1)

    def sample(self, windows: Sequence[Window], count: int, random: np.random.Generator) -> Floats:
        """About `count` examples, as many from each window. Flat ones are left out."""
        share = -(-count // len(windows))
        return np.concatenate([self._sample_window(window, share, random) for window in windows])

    def learn(self, examples: Floats) -> Rounds:
        settings = self.model_dump(exclude={"learner", "patches"}, exclude_none=True)
        return LEARNERS[self.learner].learn(examples, **settings)

    def as_text(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def _sample_window(self, window: Window, count: int, random: np.random.Generator) -> Floats:
        places = random_places(window.valid, _OVERSAMPLING * count, random)
        examples = LEARNERS[self.learner].cut_examples(window.planes, *places)
        contrast = PATCH_SIDE * examples.std(axis=-1)
        is_textured = contrast.max(axis=tuple(range(1, contrast.ndim))) >= _LEAST_CONTRAST
        return examples[random.permutation(np.flatnonzero(is_textured))[:count]]


def make_recipe(learner: str, settings: Mapping[str, Any]) -> LearnerSettings:
    if learner not in LEARNERS:
        raise unknown_name("learner", learner, LEARNERS)
    defaults = LEARNERS[learner].defaults
    for key in settings.keys() - (known := ["patches", "seed", *defaults]):
        raise unknown_name(f"{learner} setting", key, known)
    try:
        return LearnerSettings(learner=learner, **{**defaults, **settings})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}") from None


def bundled_recipe(name: str) -> LearnerSettings:
    """The recipe behind a bundled name: a learner's defaults, or `ksvd-N` for N atoms."""
    if name in LEARNERS:
        return make_recipe(name, {})
    learner, _, atom_count = name.rpartition("-")
    return make_recipe(learner, {"atom_count": atom_count})
