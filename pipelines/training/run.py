"""One training as it travels to workers, and how a job gets ready for it."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow.fs

from fusion.errors import SettingsError
from fusion.methods.learned.card import Card, Scenes
from fusion.methods.learned.course import Course
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.training import Training
from fusion.tasks import INFRARED_VISIBLE
from pipelines.archive.listing import Archive
from pipelines.cluster.nodes import NodeCheck, require_lasting
from pipelines.output.ledger.ledger import TABLE_KEY
from pipelines.output.migration.recipes import former_reading
from pipelines.storage import LocalStore, Store
from pipelines.training.config import TrainConfig, TuneConfig
from pipelines.training.hardware import Hardware, find_hardware
from pipelines.training.journal import MODEL
from pipelines.training.names import run_name, with_first_facts
from pipelines.training.scenes import Archives, SceneSplit, Shot

_SETTINGS = "recipe.json"
_HELD_OUT_OF_OWN_ARCHIVE = 100
_MOST_NAMED = 256


@dataclass(frozen=True)
class TrainingRun:
    course: Course
    settings: TrainingSettings
    split: SceneSplit
    hardware: Hardware
    folder: Store
    """Holds the journal, the checkpoints and TensorBoard's events."""
    card: Card
    """All that its models say of themselves, but for their step and scores."""

    def training(self, worker: int = 0, **how: Any) -> Training:
        readers, course = self.split.readers_for(worker, self.hardware.workers), self.course
        return Training(
            course.trainable, self.settings, readers, worker=worker, start=course.start, **how
        )


def inside(store: Store, name: str) -> Store:
    return store.beside(store.locate(name))


def ray_storage(folder: Store) -> dict[str, Any]:
    """The arguments of a `RunConfig` that writes under `folder`, with its storage options."""
    if isinstance(folder, LocalStore):
        return {"storage_path": folder.url}
    filesystem = folder.filesystem()
    return {
        "storage_path": filesystem._strip_protocol(folder.url),
        "storage_filesystem": pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(filesystem)),
    }


def open_course(config: TrainConfig) -> tuple[Course, Archives]:
    """Make every check that needs no cluster."""
    if config.task != INFRARED_VISIBLE.name:
        raise SettingsError(f"networks train on {INFRARED_VISIBLE.name} scenes, not {config.task}")
    output = config.output_store
    settings = ({"held_out": _HELD_OUT_OF_OWN_ARCHIVE} if config.validation else {}) | config.set
    search = config.search if isinstance(config, TuneConfig) else None
    course = Course.of(config.network, config.recipe, settings, config.read_file, search=search)
    require_lasting(output)
    if not output.trouble_with(TABLE_KEY) and output.trouble_with(MODEL):
        raise SettingsError(f"{output.url} holds fused results: give an OUTPUT for the model alone")
    archives = Archives.open(config)
    archives.require_enough(fine_tunes=course.start is not None)
    return course, archives


def plan_run(config: TrainConfig, course: Course, archives: Archives) -> TrainingRun:
    """Wait for the workers, and name the run after all that shapes it, so that it can resume."""
    hardware, (archive, validation, *_) = find_hardware(config, config.workers), archives
    own = config.for_each_origin(former_reading)
    workers, reading = hardware.workers, former_reading(config)
    reading |= {f"table of {name}": with_first_facts(facts) for name, facts in own.items()}
    reading["validation"] = validation and [scene.digest for scene in validation.scenes]
    reading["search"] = isinstance(config, TuneConfig) and config.search
    # Stored runs go on as they began: 0.1 never divided the steps, and 0.2 found no cameras.
    for divided, finds_cameras in ((False, False), (True, False), (True, True)):
        archives = archives._replace(finds_cameras=finds_cameras)
        scenes = [replace(each, camera=archives.camera_of(each)) for each in archive.scenes]
        settings = course.settings(workers, on_gpu=hardware.has_cuda, divided=divided)
        name = run_name(course, settings, workers, scenes, reading)
        if (folder := inside(config.output_store, f"runs/{name}")).list():
            break
    folder.publish(_SETTINGS, settings.model_dump_json(by_alias=True, indent=1).encode())
    for each in filter(None, (archive, validation)):
        NodeCheck((*each.witness(), (folder, _SETTINGS))).require_of_all_nodes(hardware.resources)
    split = SceneSplit.of(archives, settings, workers, folder)
    card = Card(
        method=course.trainable.files.method,
        run=name,
        start=settings.start or None,
        trained_on=_described(archive, split.training),
        held_out=_described(validation or archive, split.held_out),
    )
    return TrainingRun(course, settings, split, hardware, folder, card)


def _described(archive: Archive, shots: list[Shot]) -> Scenes:
    names = sorted(shot.name for shot in shots)
    return Scenes(archive=archive.store.url, count=len(names), first_names=names[:_MOST_NAMED])
