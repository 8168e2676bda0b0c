"""How long a training is on several workers, and what a fine-tuning begins with."""

import pytest
from numpy.testing import assert_equal

from fusion.errors import SettingsError
from fusion.methods.learned.course import Course
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import Training
from fusion.methods.learned.validation import warnings_about
from pipelines.training import run as planning
from pipelines.training.config import TrainConfig
from pipelines.training.hardware import Hardware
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


def test_a_run_that_was_begun_with_undivided_steps_keeps_them(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "find_hardware", lambda *_: Hardware(2, 0, False, 0))
    monkeypatch.setattr(planning.NodeCheck, "require_of_all_nodes", lambda *_: None)
    archive = write_pairs(tmp_path / "in", "abcde").url

    def plan(output, **settings):
        config = TrainConfig(input=archive, output=str(tmp_path / output), set=settings)
        return planning.plan_run(config, *planning.open_course(config))

    begun = plan("old", steps=1000)
    assert plan("old").folder.url == begun.folder.url
    assert plan("new").settings.steps == 500


def test_fine_tuning_begins_with_the_model_and_takes_its_shape(make_pair, tmp_path):
    small = Course.of("aaf", None, {"width": 4, "stages": 1, "seed": 3})
    first = Training(small.trainable, small.settings(), [make_pair])
    (path := tmp_path / "mine.safetensors").write_bytes(first.model())

    course = Course.of("aaf", None, {"start": str(path)})
    settings = course.settings(on_gpu=True)
    assert (settings.width, settings.stages, settings.steps, settings.settle) == (4, 1, 1000, 1)
    assert settings.learning_rate == pytest.approx(small.settings().learning_rate / 10)
    second = Training(course.trainable, settings, [make_pair], start=course.start)
    assert_equal(arrays_of(second.trainable.network), arrays_of(first.trainable.network))


def test_a_fine_tuning_that_did_harm_says_so():
    assert warnings_about({"score": 0.7}, [], {"score": 0.6}) == []
    assert "keep that one" in warnings_about({"score": 0.6}, [], {"score": 0.7})[0]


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
