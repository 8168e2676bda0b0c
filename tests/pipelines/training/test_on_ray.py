"""`train` and `tune` on a real Ray, with networks so small that start-up is most of the time."""

import io
import os
import signal
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray
from numpy.testing import assert_array_equal
from PIL import Image
from ray.tune.experiment import Trial
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch
from tensorboardX.proto.event_pb2 import Event

import fusion
from fusion.methods.learned.aaf.weights import FILES, load_weights
from fusion.methods.learned.files import encode_checked
from fusion.methods.learned.trainable import arrays_of
from pipelines import ClusterError
from pipelines.storage import Store
from pipelines.training import hardware, search
from pipelines.training import run as planning
from pipelines.training.config import TrainConfig
from pipelines.training.hardware import Hardware, find_hardware
from pipelines.training.journal import JOURNAL, Journal
from support.commands import assert_refused, nightfuse
from support.images import read_image, write_pairs
from support.servers import CHECKOUT, wait_until

TINY = {"width": 4, "stages": 1, "crop": 16, "batch": 2, "crops": 2}


def flags(workers=1, gpus=0, **settings):
    assignments = [f"--set={key}={value}" for key, value in (TINY | settings).items()]
    return [f"--workers={workers}", f"--gpus-per-worker={gpus}", *assignments]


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
    assert nightfuse("fuse", archive, output, "--executor=inline", *options).returncode == 0
    copy = Store.at(output)
    copy.publish("copy.safetensors", Store.at(model).read())
    sources = [read_image(f"{archive}/{side}/a.png") for side in ("ir", "vis")]
    expected = fusion.fuse(sources, method="aaf", weights=copy.locate("copy.safetensors"))
    assert_array_equal(read_image(output / "fused/aaf/a.png"), expected)


def test_a_trials_workers_take_a_gpu_each_and_end_with_the_same_weights_and_a_lower_loss(
    connected, archive, make_network, tmp_path, monkeypatch
):
    """One run for all of it, since each takes seconds to start."""
    assert find_hardware(TrainConfig(input="in", output="out"), None)[:2] == (2, 1)

    class Watched(planning.TrainingRun):
        def training(self, worker=0, **how):
            training = super().training(worker, **how)

            def run(*arguments, run=training.run):
                run(*arguments)
                arrays = arrays_of(training.trainable.network)
                np.savez(tmp_path / f"{worker}.npz", gpus=ray.get_gpu_ids(), **arrays)

            training.run = run
            return training

    monkeypatch.setattr(planning, "TrainingRun", Watched)
    monkeypatch.setattr(hardware, "_cuda_works", lambda *_: False)  # It was asked above.
    start, output = tmp_path / "start.safetensors", tmp_path / "out"
    start.write_bytes(encode_checked(FILES.kind, arrays_of(make_network(width=4, stages=1)), ""))
    settings = {"batches": 60, "validations": 1, "trials": 1, "alpha8": 3, "learning_rate": 0.015}
    options = flags(workers=2, gpus=1, start=start, settle=0.5, **settings)
    result = nightfuse("tune", archive, output, *options)
    assert result.returncode == 0, result.stderr
    [trial] = pq.read_table(output / "trials.parquet").to_pylist()
    assert (trial["status"], trial["steps"], trial["alpha8"]) == ("finished", 30, 3)
    assert list(output.rglob("checkpoint.safetensors"))
    assert journals(output)[0].start["score"] < trial["score"]

    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in range(2))
    assert sorted(int(gpu) for worker in (first, second) for gpu in worker.pop("gpus")) == [0, 1]
    for name in first:
        assert_array_equal(first[name], second[name])
    losses = [value.simple_value for value in events(output) if value.tag == "training/loss"]
    assert np.mean(losses[-10:]) < 0.9 * np.mean(losses[:10])


@pytest.mark.parametrize(
    ("gpus", "has_cuda", "backend"), [(1, True, "nccl"), (0.5, True, "gloo"), (0, False, "gloo")]
)
def test_only_workers_with_a_whole_gpu_use_nccl(gpus, has_cuda, backend):
    assert Hardware(2, gpus, has_cuda, wait_seconds=0).backend == backend


def test_a_killed_run_resumes_from_s3_and_its_model_fuses(connected, archive, bucket, tmp_path):
    Store.at(archive).publish("ir/g.png", b"no picture")
    Store.at(archive).publish("vis/g.png", b"no picture")
    arguments = [archive, bucket, *flags(steps=80, validations=4)]
    script = [sys.executable, CHECKOUT / "jobs/train_aaf.py", *arguments]
    with subprocess.Popen(script, stdout=subprocess.DEVNULL) as job:
        try:
            wait_until(
                lambda: job.poll() or any(journal.step >= 40 for journal in journals(bucket))
            )
        finally:
            os.kill(job.pid, signal.SIGKILL)
    assert "model.safetensors" not in Store.at(bucket).list()

    result = nightfuse("train", *arguments)
    assert result.returncode == 0, result.stderr
    assert "ir/g.png" in result.stdout.partition("Skipped")[2]
    [journal] = journals(bucket)
    assert 20 <= journal.resumed_from < 80
    assert list(journal.validations) == [20, 40, 60, 80]
    tags = {value.tag for value in events(bucket)}
    assert {"training/loss", "validation/score", "infrared_visible_fused/1"} <= tags
    assert_works_in_fuse(archive, f"{bucket}/model.safetensors", tmp_path / "fused")


def test_a_search_stops_bad_trials_resumes_and_its_model_fuses(
    connected, archive, tmp_path, monkeypatch
):
    output = tmp_path / "out"
    script = [sys.executable, CHECKOUT / "jobs/tune_aaf.py", archive, output]
    options = flags(steps=8, trials=12)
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

    asked = []
    monkeypatch.setattr(search, "request_resources", lambda bundles: asked.append(len(bundles)))
    result = nightfuse("tune", archive, output, *options)
    assert result.returncode == 0, result.stderr
    assert (asked[0], asked[-1]) == (min(12 - len(before), 8), 0)  # Of an autoscaler.
    assert all(journal in journals(output) for journal in before)
    trials = pq.read_table(output / "trials.parquet").to_pylist()
    assert len(trials) == 12
    paper = {"origin": "paper", "status": "finished", "alpha8": 20, "lambda": 5, "tone": 0}
    assert paper.items() <= trials[0].items()

    stopped = [trial for trial in trials if trial["status"] == "stopped"]
    assert stopped
    for trial in stopped:
        rivals = [each.validations.get(trial["steps"], {}) for each in journals(output)]
        assert trial["steps"] < 8
        assert trial["score"] < max(metrics.get("score", 0) for metrics in rivals)

    best = max((t for t in trials if t["status"] == "finished"), key=lambda t: t["score"])
    model = str(output / "model.safetensors")
    assert load_weights(model).digest == load_weights(f"{best['folder']}/model.safetensors").digest
    assert Image.open(io.BytesIO((output / "scores.png").read_bytes())).width > 500
    assert_works_in_fuse(archive, model, tmp_path / "fused")


def test_a_search_takes_more_trials_at_once_as_the_cluster_grows(monkeypatch):
    nodes = [{"Alive": True, "Resources": {"CPU": 2}}]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    searcher = ConcurrencyLimiter(OptunaSearch(), 1)
    growth = search._Growth(searcher, Hardware(2, 0, False, 0), count=0)
    nodes *= 3
    growth.on_step_begin(0, [])
    assert searcher.max_concurrent == 3


def test_a_failed_trial_is_recorded_with_its_cause():
    recorded, cause = [], ClusterError("its node is gone")
    trials = SimpleNamespace(record_failure=lambda *failure: recorded.append(failure))
    error = ray.exceptions.RayTaskError("train", "Traceback", cause)
    trial = Mock(Trial, config={"tone": 1}, get_pickled_error=lambda: error)
    search._Outcomes(trials).on_trial_error(0, [], trial)
    assert recorded == [({"tone": 1}, "its node is gone")]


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
