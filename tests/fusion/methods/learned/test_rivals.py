"""The five networks of the AAF paper's comparison. The conformance suite has their defaults."""

import json
from importlib.resources import files

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from safetensors import safe_open

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import Engine, fuse_scene, joined
from fusion.engine.tiles import whole
from fusion.errors import SettingsError
from fusion.methods import models
from fusion.methods.learned import tiling
from fusion.methods.learned.course import Course
from fusion.methods.learned.method import trainable_named
from fusion.methods.learned.rivals.layers import merge
from fusion.methods.learned.trainable import arrays_of
from fusion.methods.learned.training import Training
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE
from support.images import texture

NARROWEST = {
    "densefuse": {},
    "didfuse": {"width": 4},
    "drf": {"width": 2, "crops": 1},
    "dual-branch": {},
    "fusiongan": {"width": 16},
}


@pytest.mark.parametrize("name", NARROWEST)
def test_each_trains_resumes_fuses_and_is_fine_tuned(name, make_pair, tmp_path):
    given = NARROWEST[name] | {"steps": 8, "batch": 2, "crop": 16, "sampling": "centre"}
    course, pair = Course.of(name, None, given), make_pair(24, 32)
    first, second = (
        Training(course.trainable, course.settings(), [lambda: pair]) for _ in range(2)
    )
    losses = []
    first.run(lambda terms: losses.append(terms["loss"]), until=7)
    assert losses[-1] < losses[0]
    assert all(weight.grad is not None for weight in first.trainable.parameters())  # For DDP.

    second.restore(first.checkpoint(), "checkpoint")
    for training in (first, second):
        training.run(len)
    assert_equal(arrays_of(second.trainable), arrays_of(first.trainable))
    assert first.validate([pair]).metrics["sd"] > 0

    (path := tmp_path / "model.safetensors").write_bytes(first.model())
    assert Course.of(name, None, {"start": str(path)}).changes.get("width") == given.get("width")
    assert course.trainable.searched.keys() <= course.settings().by_name.keys()


@pytest.mark.parametrize("name", NARROWEST)
def test_each_bundled_model_was_trained_by_the_default_recipe(name):
    with safe_open(files(models) / f"{name}-roadscene.safetensors", "numpy") as file:
        recipe = json.loads(file.metadata()["recipe"])
    assert recipe.items() <= Course.of(name, None, {}).settings().by_name.items()


def test_all_bundled_models_stay_under_12_megabytes():
    assert sum(path.stat().st_size for path in files(models).glob("*.safetensors")) < 12e6


@pytest.mark.parametrize(
    ("name", "count"),
    [("densefuse", 74_193), ("didfuse", 260_935), ("dual-branch", 281_985), ("fusiongan", 925_633)],
)
def test_at_full_width_they_have_as_many_weights_as_their_authors(name, count):
    kind = trainable_named(name)
    assert sum(weight.numel() for weight in kind(kind.Settings()).network.parameters()) == count


def test_each_player_of_the_gan_learns_only_from_its_own_terms(make_pair):
    kind = trainable_named("fusiongan")
    gan = kind(kind.settings_of("quick", {"width": 8, "crops": 2}))
    terms = gan(*map(torch.from_numpy, gan.examples(make_pair(), np.random.default_rng(0))))
    players = [next(player.parameters()) for player in (gan.network, gan.discriminator)]
    for term, moved in (("adversary", [True, False]), ("discriminator", [False, True])):
        gradients = torch.autograd.grad(terms[term], players, allow_unused=True)
        assert [gradient is not None for gradient in gradients] == moved


def test_the_l1_rule_weights_each_source_by_its_share_of_the_magnitude():
    infrared, visible = (torch.tensor(v).view(1, 2, 1, 1) for v in ([2.0, -1], [0.0, 1]))
    assert_allclose(merge("l1", infrared, visible).flatten(), [1.5, -0.5], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "rule"), [("densefuse", "l1"), ("didfuse", "l1"), ("dual-branch", "channel")]
)
def test_other_rules_leave_no_seams_either(name, rule):
    sources = [texture(16, 150), texture(16, 150, seed=1)]
    sources[0][:, :70] //= 4
    scene = prepare_scene(INFRARED_VISIBLE, sources)
    method = create_method(name, INFRARED_VISIBLE, {"rule": rule})
    fused = fuse_scene(scene, method).astype(int)
    assert_allclose(fuse_scene(scene, method, tile_side=50), fused, atol=1)
    assert np.abs(fused[..., 0] - fusion.fuse(sources, method=name)).max() > 1


def test_a_stretch_spans_black_to_white_and_follows_a_camera_into_the_night():
    day, method = (
        [texture(24, 32), texture(24, 32, 1)],
        create_method("densefuse", INFRARED_VISIBLE, {}),
    )
    night = prepare_scene(INFRARED_VISIBLE, [source // 3 for source in day])
    engine = Engine.sharing(night, method, method.survey(prepare_scene(INFRARED_VISIBLE, day)))
    fused = joined(engine, engine.fuse(whole(engine.shape)))
    assert (fused.min(), fused.max()) == (0, 255)


def test_a_large_scene_is_surveyed_on_patches_from_all_over_it():
    ramp = np.broadcast_to(np.linspace(0, 1, 1500, dtype=np.float32)[:, None], (2, 1500, 1500))
    batch = tiling.surveyed_batch(
        [fusion.Window(ramp, np.ones((1500, 1500), bool), (0, 0), (1, 1))]
    )
    assert batch[:, 0].size == 2**20
    assert batch.mean() == pytest.approx(0.5, abs=0.1)


def test_another_networks_weights_are_refused(tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(models.read_bundled("aaf-tuned"))
    with pytest.raises(SettingsError, match="holds a set of AAF weights, not a set of DRF weights"):
        create_method("drf", INFRARED_VISIBLE, {"weights": str(path)})
