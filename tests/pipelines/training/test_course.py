"""How long a training is on several workers, and what a fine-tuning begins with."""

import pytest
from numpy.testing import assert_equal

from fusion.errors import SettingsError
from fusion.methods.learned.aaf.weights import FILES
from fusion.methods.learned.course import Course
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import Training
from pipelines.training.config import TrainConfig, TuneConfig
from support.commands import assert_refused, nightfuse
from support.images import write_pairs


@pytest.mark.parametrize(
    ("given", "steps"),
    [
        ({}, [1000, 500, 334, 250]),
        ({"steps": "600"}, [600] * 4),
        ({"batches": "600"}, [600, 300, 200, 6]),
    ],
)
def test_workers_divide_the_work_unless_the_steps_are_set(given, steps):
    course = Course.of("aaf", None, given)
    assert [course.settings(workers).steps for workers in (1, 2, 3, 100)] == steps


def test_a_run_that_was_begun_with_undivided_steps_keeps_them(plan):
    begun = plan("old", workers=2, steps=1000)
    assert plan("old", workers=2).folder.url == begun.folder.url
    assert plan("new", workers=2).settings.steps == 500


def test_fine_tuning_begins_with_the_model_and_takes_its_shape(tmp_path):
    small = Course.of("aaf", None, {"width": 4, "stages": 1, "seed": 3})
    first = Training(small.trainable, small.settings(), [])
    (path := tmp_path / "mine.safetensors").write_bytes(first.model())

    course = Course.of("aaf", None, {"start": str(path)})
    settings = course.settings(on_gpu=True)
    assert (settings.width, settings.stages, settings.steps, settings.settle) == (4, 1, 1000, 1)
    assert settings.learning_rate == pytest.approx(small.settings().learning_rate / 10)
    second = Training(course.trainable, settings, [], start=course.start)
    assert_equal(arrays_of(second.trainable.network), arrays_of(first.trainable.network))


@pytest.mark.parametrize(
    ("given", "longer"),
    [
        ({}, {"steps": 500}),
        ({"steps": 50}, {"steps": 500}),
        ({"steps": 900}, {"steps": 900}),
        ({"batches": 50}, {"batches": 1000}),
    ],
)
def test_the_training_after_a_search_is_the_recipes_and_no_shorter_than_a_trial(given, longer):
    assert Course.of("aaf", None, given, search=()).full_length(2, on_gpu=False) == longer


def test_the_address_of_a_start_is_stored_without_its_secrets():
    start = "https://me:hunter2@models.example/mine.safetensors"
    course = Course.of("aaf", None, {"start": start}, lambda _: FILES.fetch("tuned"))
    assert course.settings().start == "https://models.example/mine.safetensors"


NIGHTLY = """
input = "archive"
output = "fused"
methods = ["sr", "mine"]
metrics = "all"
prune = true
camera = "{camera}/*"
set = { step = 2 }
variants.mine = { method = "learned-pyramid", weights = "models/model.safetensors" }
cameras.gate = { register = "3,1", set = { step = 4 } }
"""


def test_the_nightly_jobs_file_gives_its_reading_its_network_and_its_model_as_the_start(tmp_path):
    (file := tmp_path / "nightfuse.toml").write_text(NIGHTLY)
    config = TrainConfig.load(str(file), {"output": "mine", "set": {"steps": "9"}})
    assert (config.network, config.camera) == ("learned-pyramid", ("{camera}/*",))
    assert config.set == {"start": f"{tmp_path}/models/model.safetensors", "steps": "9"}
    assert config.cameras["gate"].registration == "3,1"


def test_a_nightly_job_that_names_only_bundled_weights_trains_the_network_that_it_uses(tmp_path):
    (file := tmp_path / "nightfuse.toml").write_text('set = { weights = "tuned" }')
    config = TrainConfig.load(str(file), {"input": "in", "output": "mine"})
    assert (config.network, config.set) == ("learned-pyramid", {"start": "tuned"})


def test_train_takes_the_file_of_tune_and_still_refuses_a_typo(tmp_path):
    file, places = tmp_path / "search.toml", {"input": "in", "output": "out"}
    file.write_text('set = { trials = 3, crop = 16 }\n[search]\nwidth = [4, 8]\ntone = "0:9"')
    assert TuneConfig.load(str(file), places).search == ("width=4", "width=8", "tone=0:9")
    assert TrainConfig.load(str(file), places).set == {"crop": 16}
    file.write_text("recipes = 'paper'")
    with pytest.raises(SettingsError, match="did you mean 'recipe'"):
        TrainConfig.load(str(file), places)


def test_a_model_is_not_trained_into_a_folder_of_fused_results(tmp_path):
    archive = write_pairs(tmp_path / "in", "abcde").url
    assert nightfuse("fuse", archive, tmp_path / "out", "--method=average").returncode == 0
    assert_refused(nightfuse("train", archive, tmp_path / "out"), "holds fused results")


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("average", {}, "cannot be trained: the choices are .*aaf"),
        ("aaf", {"start": "tunde"}, "did you mean 'tuned'"),
        ("aaf", {"start": "tuned", "width": "8"}, "start=tuned has width=16"),
        ("aaf", {"steps": 4, "batches": 8}, "set only one"),
        ("aaf", {"batches": "0"}, "above 0"),
    ],
)
def test_what_cannot_be_trained_is_refused(method, given, message):
    with pytest.raises(SettingsError, match=message):
        Course.of(method, None, given)
