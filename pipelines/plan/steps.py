"""What one result needs, from its row, its sources' versions and its image. No file is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from pipelines.archive.cameras import CameraPatterns
from pipelines.archive.listing import Archive
from pipelines.config.choices import Choices
from pipelines.digests import sources_digest
from pipelines.output.cameras.surveys import content_hash
from pipelines.output.ledger.claims import image_keys
from pipelines.output.ledger.table import WITHDRAWN, Row
from pipelines.output.migration.recipes import choices_of
from pipelines.output.output import Output
from pipelines.output.runs.summary import Failure, Orphan
from pipelines.plan.corrections import FUSING, Correction, Remedy, due, present_revision
from pipelines.plan.recipes import BESIDE_PIXELS, Recipe, survey_digest
from pipelines.spec import ABSENT, NO_PARTNER, SceneSpec

recorded = lru_cache(maxsize=4096)(Choices.from_json)


class Cause(StrEnum):
    """Why a result is stale."""

    NEW = "new"
    SOURCES = "sources changed"
    SETTINGS = "settings changed"
    CAMERA = "camera changed"
    FAILED = "failed last time"
    OUTPUT_MISSING = "output missing"
    OUTPUT_CHANGED = "output changed"
    FORCED = "forced"
    METRICS = "metrics missing"
    CORRECTION = "to be corrected"
    INSPECTION = "to be looked at"


class Step(NamedTuple):
    """What one label of a scene needs."""

    label: str
    cause: Cause
    camera_key: str | None = None
    is_bound: bool = False
    """Whether an earlier result was made with that survey, and so none other is looked for."""
    own_images: tuple[str, ...] = ()
    """In any format. Those that the new result does not replace are removed."""
    foreign_images: tuple[str, ...] = ()
    """Files with a name that the result may get, which are not ours to replace."""
    has_good_result: bool = False
    row_to_score: Row | None = None
    """Set when the image is current, and only these metrics or the remedies are missing."""
    metrics: tuple[str, ...] = ()
    row_to_adopt: Row | None = None
    """Set when the image is current if the sources are copies of the row's."""
    is_kept: bool = False
    """Whether that row has lost sources, so that the rest must be taken for copies unseen."""
    remedies: frozenset[Remedy] = frozenset()
    reasons: tuple[str, ...] = ()
    """Both are those of the corrections that its row lacks."""

    @property
    def why(self) -> str:
        return f"{self.cause}, since {'; '.join(self.reasons)}" if self.reasons else self.cause


@dataclass(frozen=True)
class StalenessCheck:
    """Counts in the output's summary the results that need nothing."""

    archive: Archive
    output: Output
    refreshes_cameras: bool
    restated: list[Row] = field(default_factory=list)
    """Rows of earlier revisions that need nothing, as they are to be stored from now on."""

    def know_former_surveys(self, recipes: Sequence[Recipe]) -> None:
        for recipe in (own for each in recipes for own in (each, *each.by_origin.values())):
            for now, (digest, then) in product(recipe.choices.values(), recipe.former.items()):
                self._changes(now, then, digest)

    def holds(
        self,
        recipe: Recipe,
        made_with: str | None,
        revision: int,
        camera: str | None,
        sensor: str | None,
        survey: str,
        scored: str,
    ) -> bool:
        """Whether good rows that were made so need nothing, for as long as no file changes."""
        if revision < recipe.revision or self.output.config.force or self.refreshes_cameras:
            return False
        own = recipe.by_origin.get(camera or "") or recipe.by_origin.get(sensor or "") or recipe
        now = own.choices[(then := recorded(made_with)).scope]
        if self._changes(now, then) or _unscored(scored.split(","), now, then):
            return False
        return not survey or bool(
            self.output.surveys.key_with(camera or "", survey_digest(now), survey)
        )

    def step(self, scene: SceneSpec, recipe: Recipe, row: Row | None) -> Step | None:
        config, summary, label = self.output.config, self.output.summary, recipe.label
        if row is None or row["status"] == WITHDRAWN:
            return self._fusing(Step(label, Cause.NEW, *self._survey(scene, recipe)), scene, row)
        now = recipe.choices_for(scene)
        then = self._choices(row, recipe.of(scene), now.scope)
        is_changed = not then or self._changes(now, then)
        then = then or now
        image = scene.external or self.output.files.get(row["output"] or "")
        if row["temperature"] and row["temperature"] not in self.output.files:
            image = None
        is_good = bool(row["error"] is None and image and image.version == row["output_version"])
        step = Step(label, Cause.FORCED, *self._survey(scene, recipe, row), has_good_result=is_good)
        cause = Cause.SETTINGS if is_changed else self._camera_change(scene, row, step, now, then)
        is_old = row["revision"] < recipe.revision and self._has_its_files(scene, row)
        if config.force:
            return self._fusing(step, scene, row)
        if is_old and not cause and (corrections := due(scene, row, *FUSING)):
            if step.is_bound and any(each.remedy is Remedy.SURVEY for each in corrections):
                self.output.outdate_survey(step.camera_key or "")
            step = Step(label, Cause.CORRECTION, *self._survey(scene, recipe))
            return self._fusing(_with(corrections, step, has_good_result=is_good), scene, row)
        is_same = row["fingerprint"].startswith(scene.digest)
        if not (is_same or (is_old and self._is_only_read_otherwise(scene, row))):
            return self._for_other_sources(step, scene, row, has_same_recipe=not cause)
        if cause:
            return self._fusing(step._replace(cause=cause), scene, row)
        if not (is_good or row["bad_input"]):
            spoilt = Cause.OUTPUT_CHANGED if image else Cause.OUTPUT_MISSING
            cause = Cause.FAILED if row["error"] else spoilt
            return self._fusing(step._replace(cause=cause), scene, row)

        corrections = due(scene, row, *{*Remedy} - FUSING - {Remedy.WITHDRAW}) if is_old else []
        if is_old:
            listed = (self.archive.files.get(key, ABSENT).version for key in row["sources"])
            row = _as_of_today(row, scene, then) | {"source_versions": list(listed)}
            if not corrections:
                self.restated.append(row := row | {"revision": recipe.revision})
        if row["bad_input"]:
            summary.failures.append(Failure(scene.name, label, row["error"]))
        elif (metrics := _unscored(row["scored"], now, then)) or corrections:
            cause = Cause.INSPECTION if corrections else Cause.METRICS
            step = step._replace(cause=cause, metrics=metrics)
            # Its sources may yet change.
            return self._fusing(_with(corrections, step, row_to_score=row), scene, row)
        else:
            summary.current += 1
        return None

    def _changes(self, now: Choices, then: Choices, digest: str | None = None) -> bool:
        """Whether the user has changed the pixels. If not, the surveys of then still serve."""
        if now.changed_since(then) - BESIDE_PIXELS:
            return True
        self.output.surveys.equate(survey_digest(now), digest or survey_digest(then))
        return False

    def _choices(self, row: Row, recipe: Recipe, scope: str) -> Choices | None:
        """None for a row of release 0.1 or 0.2 that another command made."""
        if row["recipe"]:
            return recorded(row["recipe"])
        former = recipe.former.get(row["fingerprint"].split("-")[1])
        methods = self.output.ledger.facts.get("default_methods", {})
        return former and recorded(choices_of(row, former, scope, methods).json)

    def _camera_change(
        self, scene: SceneSpec, row: Row, step: Step, now: Choices, then: Choices
    ) -> Cause | None:
        """A camera that a release has found, or named otherwise, is none."""
        if scene.camera != row["camera"]:
            is_named = CameraPatterns(self.output.config.camera).camera_of(scene.name)
            return Cause.CAMERA if is_named or "camera" in now.changed_since(then) else None
        content = survey_in(row["fingerprint"])
        is_tied = content or (self.refreshes_cameras and row["doubts"])
        is_other = scene.camera and is_tied and content != content_hash(step.camera_key)
        return Cause.CAMERA if is_other else None

    def _for_other_sources(
        self, step: Step, scene: SceneSpec, row: Row, *, has_same_recipe: bool
    ) -> Step | None:
        config, summary = self.output.config, self.output.summary
        step = step._replace(cause=Cause.SOURCES)
        if step.has_good_result:
            if has_same_recipe and _has_only_gained_neighbours(scene, row):
                summary.current += 1
                return None
            if self._has_lost_sources(scene, row):
                if _others_are_unchanged(scene, row):
                    summary.current += 1
                    summary.kept.append(Orphan(scene.name, step.label))
                    return None
                if config.adopt:
                    return step._replace(row_to_adopt=row, is_kept=True)
            if config.adopt and has_same_recipe:
                step = step._replace(row_to_adopt=row)
        return self._fusing(step, scene, row)

    def _survey(
        self, scene: SceneSpec, recipe: Recipe, row: Row | None = None
    ) -> tuple[str | None, bool]:
        """A result stays with the survey that it was made with, unless a refresh may mend it."""
        if not scene.camera:
            return None, False
        surveys, digest = self.output.surveys, survey_digest(recipe.choices_for(scene))
        is_suspect = not row or row["doubts"] or row["error"] or self.output.config.force
        may_stay = row and not (self.refreshes_cameras and is_suspect)
        content = survey_in(row["fingerprint"]) if row and may_stay else ""
        if key := surveys.key_with(scene.camera, digest, content):
            return key, True
        if chosen := surveys.chosen.get((scene.name, digest or "")):
            return chosen, False
        if self.refreshes_cameras:
            return None, False
        return surveys.key(scene.camera, digest, scene.taken_at), False

    def _fusing(self, step: Step, scene: SceneSpec, row: Row | None) -> Step:
        """With the files that lie where its result may go."""
        there = tuple(filter(self.output.files.__contains__, image_keys(scene.name, step.label)))
        if not there or scene.external:
            return step
        image = row and (row["output"] or row["kept_output"])
        if row and image is None:  # A failure of release 0.1 forgot the image that it left.
            past, files = self.output.ledger.past_images, self.output.files
            image = next((key for key in there if (key, files[key].version) in past), None)
        degrees = row and row["temperature"]
        own = tuple(key for key in there if key in (image, degrees) or key in self.output.strays)
        foreign = () if self.output.config.adopt else tuple(key for key in there if key not in own)
        return step._replace(own_images=own, foreign_images=foreign)

    def _has_its_files(self, scene: SceneSpec, row: Row) -> bool:
        """Whether all that the row was made from is there unchanged, whatever is read today."""
        files, keys, beside = self.archive.files, row["sources"], row["sidecars"] or []
        if row["fingerprint"].startswith(scene.digest):
            return True
        if not all(key in files for key in (*keys, *beside)):
            return False
        if scene.catalogued and row["source_versions"]:  # What it says of them is not recorded.
            return row["source_versions"] == [files[key].version for key in keys]
        counts = SceneSpec.from_json(row["spec"]).files_per_role
        digest = sources_digest(keys, files, counts, scene.external, beside)
        return row["fingerprint"].startswith(digest)

    def _is_only_read_otherwise(self, scene: SceneSpec, row: Row) -> bool:
        """A release may read other companions, other bands of a product, or more segments."""
        config = self.output.config
        has_own_bands = scene.sensor and not (config.source or config.manifest or config.exclude)
        is_covered = scene.is_timeline and _is_complete(row) and {*row["sources"]} < {*scene.keys}
        return bool(has_own_bands or is_covered or row["sources"] == list(scene.keys))

    def _has_lost_sources(self, scene: SceneSpec, row: Row) -> bool:
        """As to retention: some frames of a stack, a segment, or a product's metadata."""
        then, now = set(row["sources"]), set(scene.keys)
        if scene.sensor:
            then.update(row["sidecars"] or ())
            is_old = row["revision"] < present_revision()  # Then no companion is news.
            now.update(then.intersection(scene.sidecars) if is_old else scene.sidecars)
        gains_nothing = now < then or (scene.is_timeline and _is_complete(row))
        return gains_nothing and bool(then - now) and all(map(self.archive.misses, then - now))


def survey_in(fingerprint: str) -> str:
    """The hash of its camera's survey, if it has one."""
    return "".join(fingerprint.split("-")[2:])


def _unscored(scored: list[str], now: Choices, then: Choices) -> tuple[str, ...]:
    """Metrics that have become a default since are not missed."""
    wanted = (now if "metrics" in now.changed_since(then) else then).values["metrics"]
    return tuple(name for name in now.values["metrics"] if name in wanted and name not in scored)


def _with(corrections: list[Correction], step: Step, **fields: Any) -> Step:
    remedies, reasons = (c.remedy for c in corrections), (c.reason for c in corrections)
    return step._replace(remedies=frozenset(remedies), reasons=tuple(reasons), **fields)


def _as_of_today(row: Row, scene: SceneSpec, then: Choices) -> Row:
    """So that from now on it is stale whenever the files that are read today change."""
    _, making, *survey = row["fingerprint"].split("-")
    return row | {
        "fingerprint": "-".join([scene.digest, making, *survey * (scene.camera == row["camera"])]),
        "recipe": then.json,
        "camera": scene.camera,
        "sensor": scene.sensor,
    }


def _is_complete(row: Row) -> bool:
    return not any(NO_PARTNER in warning for warning in row["warnings"])


def _has_only_gained_neighbours(scene: SceneSpec, row: Row) -> bool:
    """A segment that came late does not touch a result in which every frame had a partner."""
    if not scene.is_timeline or row["doubts"] != []:
        return False
    then = set(zip(row["sources"], row["source_versions"] or (), strict=False))
    return _is_complete(row) and set() < then < set(zip(scene.keys, scene.versions, strict=True))


def _others_are_unchanged(scene: SceneSpec, row: Row) -> bool:
    then = dict(zip(row["sources"], row["source_versions"] or (), strict=False))
    now = zip(scene.keys, scene.versions, strict=True)
    return all(then.get(key, version) == version for key, version in now)
