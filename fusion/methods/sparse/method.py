"""What every sparse method shares: a model codes patches on a dictionary, and a rule fuses them."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.errors import SettingsError, unknown_name
from fusion.method import Method, Plane, Sample, Window
from fusion.methods import models
from fusion.methods.sparse import decision_map
from fusion.methods.sparse.activity import Activity, Coding, measure_activity, pool_features
from fusion.methods.sparse.contenders import GROWING_ACTIVITIES, contenders, detail_energies, only
from fusion.methods.sparse.dictionary import LEARNED, Dictionary, Kind, load_dictionary
from fusion.methods.sparse.patches import (
    PATCH_SIDE,
    Layout,
    Patches,
    cut_patches,
    fuse_patches,
    measure_patches,
    neighbourhood,
    random_places,
)
from fusion.methods.sparse.rules import (
    Mean,
    PatchRule,
    Rebuild,
    copies_pixels,
    merge_details,
    merge_means,
)

FROM_SCENE = "scene:"
_POOLED_PLACES = 4000
_SHORTCUT_CHUNK_PATCHES = 8192  # So that about as many are coded at once as without it.


def _described(description: str, **limits: Any) -> Any:
    return Field(description=description, **limits)


# The settings that several methods have, each with a default of its own.
Step = Annotated[int, _described("pixels from one patch to the next", ge=1, le=PATCH_SIDE)]
MaxAtoms = Annotated[int, _described("most atoms in a code", ge=1, le=PATCH_SIDE**2)]
Tolerance = Annotated[
    float, _described("residual norm at which a code ends; pixels in [0, 1]", ge=0, le=1e6)
]
Neighbours = Annotated[
    int,
    _described("patches around each that are coded with it: 0, 4 or 8", ge=0, le=8, multiple_of=4),
]
DictionaryName = Annotated[
    str,
    _described("a bundled name, scene:NAME to learn that from the scene, or a file's path or URL"),
]
ActivityName = Annotated[
    Activity, _described("how a code is judged: l0, l1, l2, sparseness, error or pooled")
]
Shortcut = Annotated[
    bool, _described("with rule=max, let a clearly larger patch win without coding the others")
]
RuleName = Annotated[
    PatchRule | Literal["map"],
    _described("max, max-entry, weighted or sum of the codes, or a map that copies pixels"),
]


@stored_as("sparse")
class SparseContext(NamedTuple):
    """What was learned from the scene, if the settings ask for it."""

    dictionary: dict[str, Any] | None = None
    pooled: Floats | None = None


class SparseMethod(Method):
    """A subclass is a model: it says how patches are coded, and on which kinds of dictionary."""

    class Settings(Method.Settings):
        step: Step = 2
        dictionary: DictionaryName = "ksvd"
        activity: ActivityName = "l1"
        rule: RuleName = "max"
        mean: Mean = Field(
            "winner", description="brightness of a fused patch: winner, largest or average"
        )
        rebuild: Rebuild = Field(
            "pixels", description="detail of a fused patch: pixels, or what the codes alone give"
        )
        shortcut: Shortcut = True
        map_radius: int = Field(
            16, ge=1, le=256, description="pixels over which rule=map makes choices agree"
        )

    settings: Settings
    dictionary_kinds: ClassVar[tuple[Kind, ...]] = (
        "plain",
        "non-negative",
        "grouped",
        "oriented",
        "joint",
    )

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        if settings.rule == "map" and settings.rebuild == "codes":
            raise SettingsError("rule=map copies pixels, so it cannot go with rebuild=codes")
        self.dictionary = self._load_dictionary(read_model)
        self.model_digest = self.dictionary.digest
        self.lattice = settings.step
        self.offsets = neighbourhood(getattr(settings, "neighbours", 0))
        self.halo = PATCH_SIDE + int(np.max(self.offsets))
        if settings.rule == "map":
            self.halo += decision_map.reach(settings.map_radius, settings.step)

    @property
    def layout(self) -> Layout:
        if self._takes_shortcut:
            return Layout(self.offsets, _SHORTCUT_CHUNK_PATCHES)
        return Layout(self.offsets)

    @property
    def codes_sources_apart(self) -> bool:
        return True

    def energies(self, patches: Patches) -> Floats:
        """The squared norm of what `code` codes, for each of (sources, count)."""
        return detail_energies(patches)

    @abstractmethod
    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        """Code patches of (members, sources, count), whose members are at the `offsets`."""

    def survey(self, sample: Sample) -> SparseContext | None:
        settings = self.settings
        learns, pools = settings.dictionary.startswith(FROM_SCENE), settings.activity == "pooled"
        if not (learns or pools):
            return None
        windows, learned = sample.windows(), None
        if learns:
            from fusion.methods.sparse.learning.from_scene import (
                learn_from_scene,  # It loads SciPy.
            )

            learned = learn_from_scene(settings.dictionary.removeprefix(FROM_SCENE), windows)
        pooled = self._pool(windows, learned or self.dictionary) if pools else None
        return SparseContext(learned.tensors if learned else None, pooled)

    def fuse(self, window: Window, context: SparseContext | None) -> Plane:
        return self.fuse_planes(window.planes, context)

    def fuse_planes(self, planes: Floats, context: SparseContext | None) -> Plane:
        settings, (learned, pooled) = self.settings, context or SparseContext()
        dictionary = Dictionary.from_tensors(learned) if learned else self.dictionary

        def judge(bundles: Patches) -> tuple[Coding, Floats]:
            coding = self.code(bundles, dictionary)
            return coding, measure_activity(coding, settings.activity, pooled)

        def merge(patches: Patches, rule: PatchRule) -> Patches:
            bundles = self._as_bundles(patches)
            coding, activity = (
                self._judge_contenders(bundles, judge) if self._takes_shortcut else judge(bundles)
            )
            details = merge_details(bundles.details[0], coding, activity, rule, settings.rebuild)
            return Patches(details, merge_means(bundles.means[0], activity, settings.mean))

        def measure(patches: Patches) -> Floats:
            return judge(self._as_bundles(patches))[1]

        if settings.rule == "map":
            grid = measure_patches(planes, settings.step, measure, self.layout)
            return decision_map.blend(planes, grid, settings.step, settings.map_radius)
        return fuse_patches(planes, settings.step, partial(merge, rule=settings.rule), self.layout)

    @property
    def _takes_shortcut(self) -> bool:
        settings = self.settings
        grows_with_patch = self.codes_sources_apart and settings.activity in GROWING_ACTIVITIES
        return settings.shortcut and settings.rule == "max" and grows_with_patch

    def _judge_contenders(
        self, bundles: Patches, judge: Callable[[Patches], tuple[Coding, Floats]]
    ) -> tuple[Coding, Floats]:
        """An activity that has the winners right. Where they are copied, few places have codes."""
        tolerance = getattr(self.settings, "tolerance", 0)
        contending = contenders(self.energies(bundles), tolerance)
        places = np.arange(contending.shape[1])
        if copies_pixels(self.dictionary, self.settings.rebuild):
            is_open = contending.sum(axis=0) > 1
            places = places[is_open] if is_open.any() else places[:1]  # Solvers want a patch.
            bundles = Patches(*(part.take(places, axis=2) for part in bundles))
        activity = contending.astype(np.float32) - 1
        coding, measured = judge(only(bundles, contending[:, places]))
        activity[:, places] += measured
        return coding, activity

    def _as_bundles(self, patches: Patches) -> Patches:
        members, (rows, count) = len(self.offsets), patches.means.shape
        shape = members, rows // members, count
        return Patches(patches.details.reshape(*shape, PATCH_SIDE**2), patches.means.reshape(shape))

    def _pool(self, windows: list[Window], dictionary: Dictionary) -> Floats:
        random, share = np.random.default_rng(0), _POOLED_PLACES // len(windows)
        cuts = [
            cut_patches(window.planes, *random_places(window.valid, share, random), self.layout)
            for window in windows
        ]
        patches = Patches(*(np.concatenate(part, axis=1) for part in zip(*cuts, strict=True)))
        if patches.means.size == 0:
            return np.ones(len(dictionary.atoms), np.float32)
        return pool_features(self.code(self._as_bundles(patches), dictionary))

    def _load_dictionary(self, read_model: models.Reader) -> Dictionary:
        """For `scene:NAME` it is the bundled NAME, which serves a scene too flat to learn from."""
        given = self.settings.dictionary
        name = given.removeprefix(FROM_SCENE)
        if name != given and name not in LEARNED:
            raise unknown_name("dictionary", given, [FROM_SCENE + known for known in LEARNED])
        dictionary = load_dictionary(name, read_model)
        if dictionary.kind not in self.dictionary_kinds:
            example = self.Settings.model_fields["dictionary"].default
            raise SettingsError(
                f"{given}: this dictionary is {dictionary.kind}, and the method needs one that is "
                f"{self.dictionary_kinds[0]}, such as dictionary={example}"
            )
        return dictionary
