"""Learning a dictionary from an archive: the cluster samples patches, and the driver learns."""

import hashlib
import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from fusion._support.arrays import Floats
from fusion.errors import InputError, SettingsError
from fusion.method import Window
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.mosaic import mosaic
from fusion.methods.sparse.learning.recipes import LearnerSettings, make_recipe
from pipelines.archive.listing import open_archive
from pipelines.cluster import Progress
from pipelines.cluster.executors import open_cluster
from pipelines.cluster.nodes import NodeCheck, require_lasting
from pipelines.cluster.session import Resources
from pipelines.config.jobs import DictionaryConfig
from pipelines.scenes.media import open_scene, reason_for
from pipelines.spec import SceneSpec
from pipelines.storage import Store

DICTIONARY_KEY = "dictionary.safetensors"
PICTURE_KEY = "atoms.png"

_FEWEST_PATCHES_PER_SCENE = 50  # Opening a scene for fewer is not worth its time.
_FRAMES_OF_A_CLIP = 8
_SECONDS_PER_SCENE, _SECONDS_PER_BYTE = 0.02, 1e-7


class DictionaryRun:
    """Making one checks all that needs no cluster. Then `sample`, `learn` and `publish`."""

    def __init__(self, config: DictionaryConfig) -> None:
        self.config, self.recipe = config, make_recipe(config.learner, config.set)
        if config.source_options.task.sharpens:
            raise SettingsError(f"no method of {config.task} takes a learned dictionary")
        if self.recipe.patches < self.recipe.atom_count:
            raise SettingsError(
                f"patches={self.recipe.patches} are too few for atom_count={self.recipe.atom_count}"
            )
        require_lasting(config.output_store)
        self.archive = open_archive(config)
        most = max(self.recipe.patches // _FEWEST_PATCHES_PER_SCENE, 1)
        self.scenes = sorted(self.archive.scenes, key=_hash_of_name)[:most]
        self.failures: list[str] = []

    def sample(self, progress: Progress) -> Floats:
        """The same patches, in the same order, on any cluster. Bad scenes go to `failures`."""
        config, share = self.config, -(-self.recipe.patches // len(self.scenes))
        sampler = _Sampler(self.archive.store, self.recipe, share)
        resources = Resources(config.workers, 0, config.wait, config.timeout)
        check, seconds = NodeCheck(self.archive.witness()), map(_seconds, self.scenes)
        with open_cluster(config.executor, resources, check, progress, seconds) as cluster:
            blocks = cluster.map(
                sampler.sample,
                self.scenes,
                unit="scenes",
                give_up=sampler.give_up,
                seconds=_seconds,
            )
            samples = sorted((each for block in blocks for each in block), key=lambda s: s.scene)
        self.failures = [f"{each.scene}: {each.error}" for each in samples if each.error]
        if not (examples := [each.examples for each in samples if each.examples is not None]):
            raise InputError(f"no scene can be read: {self.failures[0]}")
        return np.concatenate(examples)

    def learn(self, examples: Floats, progress: Progress) -> tuple[Dictionary, list[float]]:
        """The dictionary, and its learner's objective after each round."""
        objectives = []
        try:
            with progress(self.recipe.rounds or 1, "rounds") as advance:
                for dictionary, objective in self.recipe.learn(examples):  # noqa: B007
                    objectives.append(objective)
                    advance(1)
        except InputError as error:
            raise InputError(
                f"{self.config.input_store.url} gave {len(examples):,} patches with texture, and "
                f"{error}: add scenes, raise patches or lower atom_count"
            ) from None
        return dictionary, objectives

    def publish(self, dictionary: Dictionary) -> None:
        output, picture = self.config.output_store, io.BytesIO()
        Image.fromarray(mosaic(dictionary)).save(picture, "png")
        output.publish(DICTIONARY_KEY, dictionary.to_bytes(self.recipe.as_text()))
        output.publish(PICTURE_KEY, picture.getvalue())


class _Sample(NamedTuple):
    scene: str
    examples: Floats | None
    error: str | None = None


@dataclass(frozen=True)
class _Sampler:
    input: Store
    recipe: LearnerSettings
    count: int

    def sample(self, scene: SceneSpec) -> _Sample:
        random = np.random.default_rng([self.recipe.seed, _hash_of_name(scene)])
        try:
            return _Sample(scene.name, self.recipe.sample(self._windows(scene), self.count, random))
        except Exception as error:
            return self.give_up(scene, error)

    def give_up(self, scene: SceneSpec, error: Exception) -> _Sample:
        return _Sample(scene.name, None, reason_for(error, scene, self.input))

    def _windows(self, scene: SceneSpec) -> list[Window]:
        sources = open_scene(scene, self.input)
        shares = sources.shares(_FRAMES_OF_A_CLIP)
        return [window for share in shares for window in sources.scene(share=share).windows()]


def _hash_of_name(scene: SceneSpec) -> int:
    return int.from_bytes(hashlib.blake2b(scene.name.encode(), digest_size=8).digest())


def _seconds(scene: SceneSpec) -> float:
    return _SECONDS_PER_SCENE + _SECONDS_PER_BYTE * sum(stored.size for stored in scene.stored)
