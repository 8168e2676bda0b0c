"""A run on Ray Train: data-parallel workers that go on from their last checkpoint."""

import logging
import os
import tempfile
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch
from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.util.queue import Queue
from torch import nn

from fusion.errors import NightfuseError, SettingsError
from fusion.methods.learned.training import Training
from pipelines.cluster.session import wait_for_workers
from pipelines.errors import ClusterError, StorageError, first_line
from pipelines.training.hardware import BUSY, START_SECONDS
from pipelines.training.recorder import Report, train_and_record
from pipelines.training.run import TrainingRun, ray_storage

_ATTEMPTS = 4
_CHECKPOINT = "checkpoint.safetensors"

GoesOn = Callable[[Report], bool]


def reports_from_cluster(run: TrainingRun) -> Generator[Report, None, None]:
    """As `train_and_record`, on several workers. They wait at each report, and end on `close`."""
    reports, answers = (Queue(actor_options={"num_cpus": 0}) for _ in range(2))

    def goes_on(report: Report) -> bool:
        try:
            reports.put(report)
            return answers.get()
        except ray.exceptions.RayActorError:  # The queue is closed.
            return False

    with ThreadPoolExecutor(1) as background:
        training = background.submit(train_on_cluster, run, goes_on)
        training.add_done_callback(lambda _: reports.put(None))
        try:
            while report := reports.get():
                yield report
                answers.put(True)
        finally:
            answers.shutdown(force=True)
    training.result()


def train_on_cluster(run: TrainingRun, goes_on: GoesOn = lambda report: True) -> None:
    """Train to the end, or until `goes_on`, which the first worker asks, says no.

    Ray's own retries would repeat a loss that turned NaN, and wait for lost nodes without end.
    """
    os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] = "0.5"
    os.environ["RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"] = str(
        run.hardware.wait_seconds + START_SECONDS
    )
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    for attempt in range(1, _ATTEMPTS + 1):
        wait_for_workers(run.hardware.resources)
        try:
            _trainer_for(run, goes_on).fit()
        except ray.train.ControllerError as error:
            cause = error.controller_failure
            problem = BUSY if "Timeout" in type(cause).__name__ else first_line(cause)
            raise ClusterError(f"Ray Train could not start its workers: {problem}") from error
        except ray.train.WorkerGroupError as error:
            causes = list(error.worker_failures.values())
            for cause in causes:
                if isinstance(cause, NightfuseError) and not isinstance(cause, StorageError):
                    raise cause from None
            if attempt == _ATTEMPTS:
                last = first_line(causes[0] if causes else error)
                raise ClusterError(f"training failed {attempt} times, last with: {last}") from error
        else:
            return


def _trainer_for(run: TrainingRun, goes_on: GoesOn) -> ray.train.torch.TorchTrainer:
    def loop() -> None:
        _train_on_worker(run, goes_on)

    hardware = run.hardware
    return ray.train.torch.TorchTrainer(
        loop,
        torch_config=ray.train.torch.TorchConfig(backend=hardware.backend),
        scaling_config=ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.gpus_per_worker > 0,
            resources_per_worker=hardware.resources.bundle,
        ),
        run_config=RunConfig(
            name="checkpoints",
            checkpoint_config=CheckpointConfig(num_to_keep=2),
            failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),  # type: ignore[call-arg]
            **ray_storage(run.folder),
        ),
    )


def _train_on_worker(run: TrainingRun, goes_on: GoesOn) -> None:
    rank = ray.train.get_context().get_world_rank()
    device = ray.train.torch.get_device() if run.hardware.has_cuda else torch.device("cpu")
    training = run.training(
        rank, device=device, distribute=partial(_distribute, device=device), gather=_gather
    )
    if checkpoint := ray.train.get_checkpoint():
        _restore(training, checkpoint)

    for report in train_and_record(run, training):
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = None
            if rank == 0:
                Path(scratch, _CHECKPOINT).write_bytes(training.checkpoint())
                checkpoint = ray.train.Checkpoint.from_directory(scratch)
            ray.train.report(report.metrics, checkpoint)
        if not training.of_first_worker(rank == 0 and goes_on(report)):
            break


def _gather(value: Any) -> list[Any]:
    values = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(values, value)
    return values


def _distribute(module: nn.Module, device: torch.device) -> nn.Module:
    if device.type == "cuda":  # On a CPU, SyncBatchNorm refuses to run.
        module = nn.SyncBatchNorm.convert_sync_batchnorm(module)
    return ray.train.torch.prepare_model(module, move_to_device=device)


def _restore(training: Training, checkpoint: Any) -> None:
    path = f"{checkpoint.path}/{_CHECKPOINT}"
    with checkpoint.filesystem.open_input_stream(path) as file:
        data = file.read()
    try:
        training.restore(data, path)
    except SettingsError as error:
        raise SettingsError(f"{error}; delete that run's folder to start again") from None
