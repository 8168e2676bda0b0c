"""`train` and `tune` on a real Ray, with networks so small that start-up is most of the time."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray.train
from numpy.testing import assert_array_equal
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

import fusion
from fusion.learned.aaf.weights import load_weights
from fusion.learned.trainable import arrays_of
from pipelines.storage import Store
from pipelines.training.config import TrainConfig
from pipelines.training.distributed import train_on_worker, trainer_for
from pipelines.training.hardware import Hardware
from pipelines.training.journal import JOURNAL, Journal
from pipelines.training.run import open_training_archive, plan_run
from support.commands import assert_refused, nightfuse
from support.images import read_image, write_pairs
from support.servers import CHECKOUT, wait_until

TINY = {"width": 4, "stages": 1, "crop": 16, "batch": 2, "crops": 2}


def flags(workers=1, **settings):
    assignments = [f"--set={key}={value}" for key, value in (TINY | settings).items()]
    return [f"--workers={workers}", "--gpus-per-worker=0", *assignments]


@pytest.fixture
def archive(tmp_path):
    return write_pairs(tmp_path / "in", names="abcdef").url


def journals(output):
    store = Store.at(output)
    keys = [key for key in store.list() if key.endswith(JOURNAL)]
    return [Journal.model_validate_json(store.read(key)) for key in keys]


def events(output):
    store = Store.at(output)
    for data in (store.read(key) for key in store.list() if "tfevents" in key):
        while data:  # A length and its checksum, the event, and another checksum.
            end = 12 + int.from_bytes(data[:8], "little")
            yield from Event.FromString(data[12:end]).summary.value
            data = data[end + 4 :]


def assert_works_in_fuse(archive, model, output):
    options = ["--method=aaf", f"--set=weights={model}", "--limit=1", "--gpus-per-worker=0"]
    assert nightfuse("fuse", archive, output, *options).returncode == 0
    copy = Store.at(output)
    copy.publish("copy.safetensors", Store.at(model).read())
    sources = [read_image(f"{archive}/{side}/a.png") for side in ("ir", "vis")]
    expected = fusion.fuse(sources, method="aaf", weights=copy.locate("copy.safetensors"))
    assert_array_equal(read_image(output / "fused/aaf/a.png"), expected)


def test_a_worker_on_each_gpu_ends_with_the_same_weights_and_a_lower_loss(
    connected, archive, tmp_path
):
    settings = TINY | {"steps": 60, "validations": 3}
    config = TrainConfig(input=archive, output=str(tmp_path / "out"), set=settings)
    run = plan_run(config, open_training_archive(config), workers=None)

    def work():
        arrays = arrays_of(train_on_worker(run).trainable.network)
        rank = ray.train.get_context().get_world_rank()
        np.savez(tmp_path / f"{rank}.npz", gpus=ray.get_gpu_ids(), **arrays)

    trainer_for(run, work).fit()
    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in range(2))
    assert sorted(int(gpu) for worker in (first, second) for gpu in worker.pop("gpus")) == [0, 1]
    for name in first:
        assert_array_equal(first[name], second[name])
    losses = [metrics["loss"] for metrics in Journal.read(run.folder).validations.values()]
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize(
    ("gpus", "has_cuda", "backend"), [(1, True, "nccl"), (0.5, True, "gloo"), (0, False, "gloo")]
)
def test_only_workers_with_a_whole_gpu_use_nccl(gpus, has_cuda, backend):
    assert Hardware(2, gpus, has_cuda, wait_seconds=0).backend == backend


def test_a_killed_run_resumes_from_s3_and_its_model_fuses(connected, archive, bucket, tmp_path):
    Store.at(archive).publish("ir/g.png", b"no picture")
    Store.at(archive).publish("vis/g.png", b"no picture")
    arguments = [archive, bucket, *flags(steps=240, validations=4)]
    script = [sys.executable, CHECKOUT / "jobs/train_aaf.py", *arguments]
    with subprocess.Popen(script, stdout=subprocess.DEVNULL) as job:
        try:
            wait_until(
                lambda: job.poll() or any(journal.step >= 120 for journal in journals(bucket))
            )
        finally:
            os.kill(job.pid, signal.SIGKILL)
    assert "model.safetensors" not in Store.at(bucket).list()

    result = nightfuse("train", *arguments)
    assert result.returncode == 0, result.stderr
    assert "ir/g.png" in result.stdout.partition("Skipped")[2]
    [journal] = journals(bucket)
    assert 60 <= journal.resumed_from < 240
    assert list(journal.validations) == [60, 120, 180, 240]
    tags = {value.tag for value in events(bucket)}
    assert {"training/loss", "validation/score", "infrared_visible_fused/1"} <= tags
    assert_works_in_fuse(archive, f"{bucket}/model.safetensors", tmp_path / "fused")


def test_a_search_stops_bad_trials_resumes_and_its_model_fuses(connected, archive, tmp_path):
    output = tmp_path / "out"
    script = [sys.executable, CHECKOUT / "jobs/tune_aaf.py", archive, output]
    options = flags(steps=24, trials=12)
    with subprocess.Popen([*script, *options], stdout=subprocess.DEVNULL) as job:
        try:
            wait_until(
                lambda: (
                    job.poll() or sum(each.outcome != "running" for each in journals(output)) >= 3
                )
            )
        finally:
            os.kill(job.pid, signal.SIGKILL)
    before = [journal for journal in journals(output) if journal.outcome != "running"]
    assert len(before) < 12

    result = nightfuse("tune", archive, output, *options)
    assert result.returncode == 0, result.stderr
    assert all(journal in journals(output) for journal in before)
    trials = pq.read_table(output / "trials.parquet").to_pylist()
    assert len(trials) == 12
    paper = {"origin": "paper", "status": "finished", "alpha8": 20, "lambda": 5, "tone": 0}
    assert paper.items() <= trials[0].items()

    stopped = [trial for trial in trials if trial["status"] == "stopped"]
    assert stopped
    for trial in stopped:
        rivals = [each.validations.get(trial["steps"], {}) for each in journals(output)]
        assert trial["steps"] < 24
        assert trial["score"] < max(metrics.get("score", 0) for metrics in rivals)

    best = max((t for t in trials if t["status"] == "finished"), key=lambda t: t["score"])
    model = str(output / "model.safetensors")
    assert load_weights(model).digest == load_weights(f"{best['folder']}/model.safetensors").digest
    assert Image.open(io.BytesIO((output / "scores.png").read_bytes())).width > 500
    assert_works_in_fuse(archive, model, tmp_path / "fused")


def test_a_trial_may_have_several_workers(connected, archive, tmp_path):
    options = flags(workers=2, steps=4, validations=1, trials=1, alpha8=3)
    result = nightfuse("tune", archive, tmp_path / "out", *options)
    assert result.returncode == 0, result.stderr
    [trial] = pq.read_table(tmp_path / "out/trials.parquet").to_pylist()
    assert (trial["status"], trial["steps"], trial["alpha8"]) == ("finished", 4, 3)
    assert list((tmp_path / "out").rglob("checkpoint.safetensors"))


def test_a_loss_that_turns_nan_is_one_line(connected, archive, tmp_path):
    result = nightfuse("train", archive, tmp_path / "out", *flags(steps=50, learning_rate=1e30))
    assert_refused(result, "the loss", "at step", "learning_rate")


@pytest.mark.parametrize("command", ["train", "tune"])
@pytest.mark.parametrize("request_", ["--workers=3", "--gpus-per-worker=4"])
def test_resources_that_the_cluster_lacks_are_one_line(
    connected, archive, tmp_path, command, request_
):
    result = nightfuse(command, archive, tmp_path / "out", request_, "--wait=0")
    assert_refused(result, "the cluster has room for")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--limit=4"], "4 scene(s), too few"),
        (["train", "--recipe=papers"], "did you mean 'paper'"),
        (["train", "--set=trials=3"], "unknown setting 'trials'"),
        (["tune", "--set=trails=3"], "did you mean 'trials'"),
        (["tune", "--set=trials=0"], "above 0"),
    ],
)
def test_what_cannot_train_is_refused_in_one_line(archive, tmp_path, arguments, message):
    assert_refused(nightfuse(*arguments, archive, tmp_path / "out"), message)
    assert not (tmp_path / "out").exists()
