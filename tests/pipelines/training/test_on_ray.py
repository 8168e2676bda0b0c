"""`train` and `tune` on a real Ray, with networks so small that start-up is most of the time."""

import os
import shlex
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
from ray.tune.search import ConcurrencyLimiter, Searcher
from tensorboardX.proto.event_pb2 import Event

import fusion
from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.card import card_of
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import Training
from pipelines import ClusterError
from pipelines.storage import Store
from pipelines.training import hardware
from pipelines.training import run as planning
from pipelines.training.config import TrainConfig
from pipelines.training.hardware import Hardware, find_hardware
from pipelines.training.journal import JOURNAL, Journal
from pipelines.training.search import on_tune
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


def journals(output, kind=""):
    store = Store.at(output)
    keys = [key for key in store.list() if key.endswith(JOURNAL) and kind in key]
    return [Journal.model_validate_json(store.read(key)) for key in keys]


def events(output):
    store = Store.at(output)
    for data in (store.read(key) for key in sorted(store.list()) if "tfevents" in key):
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
    connected, archive, tmp_path, monkeypatch
):
    """One run for all of it, since each takes seconds to start."""
    assert find_hardware(TrainConfig(input="in", output="out"), None)[:2] == (2, 1)

    class Watched(planning.TrainingRun):
        def training(self, worker=0, **how):
            training = super().training(worker, **how)
            (tmp_path / f"{os.getpid()}.started").touch()

            def run(report, until, run=training.run):
                run(report, until)
                arrays = arrays_of(training.trainable.network)
                np.savez(tmp_path / f"{worker}.npz", gpus=ray.get_gpu_ids(), **arrays)

            training.run = run
            return training

    monkeypatch.setattr(planning, "TrainingRun", Watched)
    monkeypatch.setattr(hardware, "_cuda_works", lambda *_: False)  # It was asked above.
    start, output = tmp_path / "start.safetensors", tmp_path / "out"
    start.write_bytes(Training(AafTrainable, AafTrainable.settings_of("quick", TINY), []).model())
    settings = {"batches": 60, "validations": 3, "trials": 1, "alpha8": 3, "learning_rate": 0.015}
    options = flags(workers=2, gpus=1, start=start, settle=0.5, **settings)
    result = nightfuse("tune", archive, output, *options)
    assert result.returncode == 0, result.stderr
    [trial] = pq.read_table(output / "trials.parquet").to_pylist()
    assert (trial["status"], trial["steps"], trial["alpha8"]) == ("finished", 30, 3)
    assert list(output.rglob("checkpoint.safetensors"))
    assert journals(output)[0].start["score"] < trial["score"]
    assert len(list(tmp_path.glob("*.started"))) == 2  # Not at each validation.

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
    Store.at(archive).publish("vis/g.png", Store.at(archive).read("vis/a.png"))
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
    assert "_hparams_/session_start_info" in tags
    assert_works_in_fuse(archive, f"{bucket}/model.safetensors", tmp_path / "fused")


class Names(ray.tune.Callback):
    seen = []

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.seen.append(str(trial))


def test_a_search_is_killed_read_resumed_and_gives_a_verdict_and_a_command(
    connected, archive, tmp_path, monkeypatch
):
    output = tmp_path / "my out"
    script = [sys.executable, CHECKOUT / "jobs/tune_aaf.py", archive, output]
    options = [*flags(steps=8, trials=10, finalists=1, seeds=2), "--search=alpha-lambda"]
    stalling = [*script, *options, "--callback=support.searches.Stall"]
    with_support = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}
    with subprocess.Popen(stalling, stdout=subprocess.DEVNULL, env=with_support) as job:
        try:
            wait_until(lambda: job.poll() or (output / "study.log").exists())
        finally:
            os.kill(job.pid, signal.SIGKILL)
    before = [journal for journal in journals(output) if journal.outcome != "unfinished"]
    assert "finished" in pq.read_table(output / "trials.parquet")["status"].to_pylist()
    assert card_of((output / "model.safetensors").read_bytes()).trained_on.archive == archive

    asked = []
    monkeypatch.setattr(on_tune, "request_resources", lambda bundles: asked.append(len(bundles)))
    monkeypatch.setattr(on_tune, "_room_for", lambda _: 1)  # A process takes seconds to start.
    monkeypatch.setattr(on_tune, "Names", Names, raising=False)  # A test has no dotted name.
    result = nightfuse("tune", archive, output, *options, f"--callback={on_tune.__name__}.Names")
    assert result.returncode == 0, result.stderr
    assert (asked[0], asked[-1]) == (min(14 - len(before), 8), 0)  # Of an autoscaler.
    assert all(journal in journals(output) for journal in before)
    assert {journal.outcome for journal in journals(output)} == {"finished", "stopped"}
    assert len(Names.seen) == 14 - len(before)
    assert "trial-1-seed-2" in Names.seen
    trials = pq.read_table(output / "trials.parquet").to_pylist()
    assert [trial["trial"] for trial in trials] == list(range(10))
    paper = {"origin": "paper", "status": "finished", "alpha8": 20, "lambda": 5, "tone": 10}
    assert paper.items() <= trials[0].items()

    stopped = [trial for trial in trials if trial["status"] == "stopped"]
    assert stopped
    for trial in stopped:
        then = {
            each.trial: each.validations.get(trial["steps"]) for each in journals(output, "trials")
        }
        assert trial["steps"] < 8
        assert then[trial["trial"]]["score"] < max(each["score"] for each in then.values() if each)

    model = output / "model.safetensors"
    best = max(journal.best["score"] for journal in journals(output))
    assert card_of(model.read_bytes()).metrics["score"] == best
    assert Image.open(output / "scores.png").width > 500
    said = dict(line.split(": ", 1) for line in result.stdout.splitlines() if ": " in line)
    page = (output / "search.html").read_text()
    assert "over 2 new seeds" in said["Verdict"]
    assert said["Verdict"] in page
    assert page.count("data:image/jpeg") == 4
    command = shlex.split(said["To train for longer"])
    assert command[:4] == ["nightfuse", "train", archive, str(output)]
    assert {"quick", "width=4", "steps=1000"} <= set(command)
    assert not {"--search", "--callback", "trials=10", "seeds=2"} & set(command)
    assert_works_in_fuse(archive, str(model), tmp_path / "fused")


def test_a_search_takes_more_trials_at_once_as_the_cluster_grows(monkeypatch):
    nodes = [{"Alive": True, "Resources": {"CPU": 2}}]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    searcher = ConcurrencyLimiter(Searcher(), 1)
    growth = on_tune._Growth(searcher, Hardware(2, 0, False, 0), SimpleNamespace(most_left=0))
    nodes *= 3
    growth.on_step_begin(0, [])
    assert searcher.max_concurrent == 3


def test_a_failed_trial_is_recorded_with_its_cause():
    recorded, cause = [], ClusterError("its node is gone")
    search = SimpleNamespace(end=lambda *failure: recorded.append(failure))
    error = ray.exceptions.RayTaskError("train", "Traceback", cause)
    trial = Mock(Trial, config={"folder": "trials/003"}, get_pickled_error=lambda: error)
    on_tune._Outcomes(search, Hardware(1, 0, False, 0)).on_trial_error(0, [], trial)
    assert recorded == [("trials/003", "its node is gone")]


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
        (["tune", "--callback=os.getcwd"], "not a subclass of ray.tune.Callback"),
    ],
)
def test_what_cannot_train_is_refused_in_one_line(archive, tmp_path, arguments, message):
    assert_refused(nightfuse(*arguments, archive, tmp_path / "out"), message)
    assert not (tmp_path / "out").exists()
