"""One training as it travels to workers, and how a job gets ready for it."""

from dataclasses import dataclass
from typing import Any

import pyarrow.fs

from fusion.errors import SettingsError
from fusion.methods.learned.course import Course
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.training import Training
from fusion.tasks import INFRARED_VISIBLE
from pipelines.archive.listing import Archive, open_archive
from pipelines.cluster.nodes import NodeCheck, require_lasting
from pipelines.storage import LocalStore, Store
from pipelines.training.config import TrainConfig, TuneConfig
from pipelines.training.hardware import Hardware, find_hardware
from pipelines.training.names import run_name
from pipelines.training.scenes import SceneSplit, require_enough_scenes

_SETTINGS = "recipe.json"


@dataclass(frozen=True)
class TrainingRun:
    course: Course
    settings: TrainingSettings
    split: SceneSplit
    hardware: Hardware
    folder: Store
    """Holds the journal, the checkpoints and TensorBoard's events."""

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


def open_course(config: TrainConfig) -> tuple[Course, Archive]:
    """Make every check that needs no cluster."""
    if config.task != INFRARED_VISIBLE.name:
        raise SettingsError(f"networks train on {INFRARED_VISIBLE.name} scenes, not {config.task}")
    asked = config.method, config.recipe, config.set
    course = Course.of(*asked, config.read_file, searches=isinstance(config, TuneConfig))
    require_lasting(config.output_store)
    archive = open_archive(config)
    require_enough_scenes(archive, fine_tunes=course.start is not None)
    return course, archive


def plan_run(config: TrainConfig, course: Course, archive: Archive) -> TrainingRun:
    """Wait for the workers, and name the run after all that shapes it, so that it can resume."""
    hardware = find_hardware(config, config.workers)
    own = {f"table of {name}": options.facts for name, options in archive.own_options.items()}
    workers, reading = hardware.workers, archive.options.facts | own
    for divided in (False, True):  # Release 0.1 never divided the steps, and its runs must go on.
        settings = course.settings(workers, on_gpu=hardware.has_cuda, divided=divided)
        name = run_name(course, settings, workers, archive.scenes, reading)
        if (folder := inside(config.output_store, f"runs/{name}")).list():
            break
    folder.publish(_SETTINGS, settings.model_dump_json(by_alias=True, indent=1).encode())
    check = NodeCheck((*archive.witness(), (folder, _SETTINGS)))
    check.require_of_all_nodes(hardware.resources)
    split = SceneSplit.of(archive, settings, workers, folder)
    return TrainingRun(course, settings, split, hardware, folder)
