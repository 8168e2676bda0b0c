import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from fusion.errors import InputError, SettingsError
from fusion.methods.learned import batches, training
from fusion.methods.learned.aaf.settings import RECIPES
from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.batches import Batches
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import DivergedError, Training

SMALL = {"width": 4, "stages": 1, "steps": 16, "crop": 16, "batch": 2}


def quick():
    return AafTrainable(AafTrainable.settings_of("quick", SMALL))


@pytest.fixture
def readers(make_pair):
    return [lambda seed=seed: make_pair(seed=seed) for seed in range(4)]


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_lowers_its_loss_and_reaches_every_weight(readers, name):
    changes = SMALL | {"learning_rate": 0.01, "settle": 0}  # Too few steps to freeze statistics.
    run = Training(AafTrainable, AafTrainable.settings_of(name, changes), readers)
    history = []
    run.run(lambda losses: history.append(losses["loss"]))
    assert np.mean(history[-5:]) < np.mean(history[:5])
    assert all(weight.grad is not None for weight in run.trainable.parameters())  # DDP needs this.


@pytest.mark.parametrize("interruption", [2, 12])
def test_a_restored_training_ends_with_the_very_same_model(readers, interruption):
    recipe = AafTrainable.settings_of("quick", SMALL | {"settle": 0.5})
    unbroken, first, second = (Training(AafTrainable, recipe, readers) for _ in range(3))
    unbroken.run(print)
    first.run(print, until=interruption)
    second.restore(first.checkpoint(), "checkpoint")
    second.run(print)
    for name, expected in arrays_of(unbroken.trainable.network).items():
        assert_array_equal(arrays_of(second.trainable.network)[name], expected)


def test_a_loss_that_is_no_number_stops_the_training(readers):
    with pytest.raises(DivergedError, match=r"at step \d+: lower learning_rate"):
        Training(
            AafTrainable,
            AafTrainable.settings_of("quick", SMALL | {"learning_rate": 1e30}),
            readers,
        ).run(print)


def test_mixed_precision_keeps_the_losses_in_float32(readers, monkeypatch):
    recipe, history = AafTrainable.settings_of("quick", SMALL | {"alpha1": 1, "alpha5": 1}), []
    Training(AafTrainable, recipe, readers).run(history.append, until=1)
    monkeypatch.setattr(training, "half_precision", lambda device: torch.bfloat16)
    Training(AafTrainable, recipe, readers).run(history.append, until=1)
    assert history[1] != history[0]
    assert history[1] == pytest.approx(history[0], rel=0.05, abs=0.01)


def test_a_large_archive_passes_through_a_bounded_memory(make_pair, monkeypatch):
    monkeypatch.setattr(batches, "SCENES_IN_MEMORY", 4)
    reads = []
    readers = [lambda n=n: reads.append(n) or make_pair() for n in range(50)]
    source = Batches(readers, quick())
    for step in range(40):
        source.at(step)
        assert len(source._in_memory) <= 4
    assert len(reads) == len(set(reads)) > 30


def test_tiny_and_damaged_scenes_do_not_stop_a_batch(make_pair):
    [batch] = Batches([lambda: None, lambda: make_pair(3, 5)], quick()).at(0)
    assert batch.shape == (2 * quick().settings.crops, 2, 26, 26)
    with pytest.raises(InputError, match="none of 1 training scenes"):
        Batches([lambda: None], quick()).at(0)


def test_workers_draw_different_crops(readers):
    first, second = (Batches(readers, quick(), n).at(0) for n in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lamda": 1}, "did you mean 'lambda'"),
        ({"width": 6}, "width=6: .* multiple of 4"),
        ({"tone": 0, "detail": 0, "edges": 0, "heat": 0}, "no loss sees an image"),
    ],
)
def test_wrong_settings_are_refused_by_name(settings, message):
    with pytest.raises(SettingsError, match=message):
        AafTrainable.settings_of("quick", settings)
