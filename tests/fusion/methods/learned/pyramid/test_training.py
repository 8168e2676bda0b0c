import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from fusion.methods.learned.course import Course
from fusion.methods.learned.pyramid.hardship import hard_crop
from fusion.methods.learned.pyramid.trainable import PyramidTrainable
from fusion.methods.learned.training import Training

SMALL = {"steps": 25, "batch": 4, "crop": 48}


@pytest.fixture
def scene(heat, park):
    return np.float32([heat, park[..., 1]]) / 255


def loss_of(training, scene):
    random = np.random.default_rng(1)
    examples = zip(*(training.trainable.examples(scene, random) for _ in range(32)), strict=True)
    with torch.no_grad():
        return sum(training.trainable(*map(torch.tensor, map(np.concatenate, examples))).values())


def test_training_lowers_the_loss_and_the_bundled_model_is_a_better_start(scene):
    course = Course.of("learned-pyramid", None, SMALL | {"start": "tuned"})
    tuned = Training(course.trainable, course.settings(), [lambda: scene], start=course.start)
    fresh = Training(
        PyramidTrainable, PyramidTrainable.settings_of("quick", SMALL), [lambda: scene]
    )
    untrained = loss_of(fresh, scene)
    fresh.run(lambda losses: None)
    assert max(loss_of(fresh, scene), loss_of(tuned, scene)) < untrained
    assert all(weight.grad.any() for weight in fresh.trainable.parameters())
    assert 0.3 < fresh.validate([scene]).metrics["score"] <= 1


def test_crops_depend_on_the_seed_alone_and_some_have_made_glare(scene):
    scene[1] /= 4
    first, again = (
        np.array([hard_crop(scene, 48, np.random.default_rng(seed))[0] for seed in range(60)])
        for _ in range(2)
    )
    assert_array_equal(first, again)
    assert 0.03 < np.mean((first[:, 1] == 1).any((1, 2))) < 0.3
