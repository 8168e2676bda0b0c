"""One training as it travels to workers, and how a job gets ready for it."""

from dataclasses import dataclass
from typing import Any

import pyarrow.fs

from fusion.learned.settings import TrainingSettings
from fusion.learned.trainable import Trainable
from pipelines.archive.listing import Archive, open_archive
from pipelines.cluster.nodes import NodeCheck, require_lasting
from pipelines.storage import LocalStore, Store
from pipelines.training.config import TrainConfig
from pipelines.training.hardware import Hardware, find_hardware
from pipelines.training.names import run_name
from pipelines.training.scenes import Split, require_enough_scenes

_SETTINGS = "recipe.json"


@dataclass(frozen=True)
class TrainingRun:
    trainable: type[Trainable]
    settings: TrainingSettings
    split: Split
    hardware: Hardware
    folder: Store
    """Holds the journal, the checkpoints and TensorBoard's events."""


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


def open_training_archive(config: TrainConfig) -> Archive:
    """Make every check that needs no cluster."""
    config.settings_for(on_gpu=False)
    require_lasting(config.output_store)
    archive = open_archive(config)
    require_enough_scenes(archive)
    return archive


def plan_run(
    config: TrainConfig, archive: Archive, workers: int | None, searched: tuple[str, ...] = ()
) -> TrainingRun:
    """Wait for the workers, and name the run after all that shapes it, so that it can resume."""
    hardware = find_hardware(config, workers)
    trainable, settings = config.trainable, config.settings_for(on_gpu=hardware.has_cuda)
    method, reading = trainable.files.method, archive.options.facts
    name = run_name(method, settings, hardware.workers, archive.scenes, reading, searched)
    folder = inside(config.output_store, f"runs/{name}")
    folder.publish(_SETTINGS, settings.model_dump_json(by_alias=True, indent=1).encode())
    check = NodeCheck((*archive.witness(), (folder, _SETTINGS)))
    check.require_of_all_nodes(hardware.resources)
    split = Split.of(archive, settings, hardware.workers, folder)
    return TrainingRun(trainable, settings, split, hardware, folder)
