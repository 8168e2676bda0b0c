import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusion
from fusion.method import Window
from fusion.methods.sparse.dictionary import LEARNED, ORIENTATIONS, Dictionary, load_dictionary
from fusion.methods.sparse.learning.ksvd import ksvd
from fusion.methods.sparse.learning.recipes import LEARNERS, bundled_recipe, make_recipe
from fusion.methods.sparse.orientation import orientations
from support.images import photograph, texture

ITERATIVE = [name for name, learner in LEARNERS.items() if "rounds" in learner.defaults]


def window_of(planes, valid=None):
    valid = np.ones(planes.shape[1:], bool) if valid is None else valid
    return Window(planes, valid, (0, 0), (1, 1))


def learn(learner, **settings):
    recipe = make_recipe(learner, {"atom_count": 56, **settings})
    window = window_of(photograph()[..., :2].transpose(2, 0, 1).astype(np.float32) / 255)
    examples = recipe.sample([window], 1500, np.random.default_rng(0))
    return examples, *zip(*recipe.learn(examples), strict=True)


def test_ksvd_recovers_a_planted_dictionary():
    random = np.random.default_rng(0)
    planted = Dictionary.normalised(random.normal(size=(50, 20))).atoms
    supports = np.argsort(random.random((2000, 50)))[:, :3]
    signals = np.einsum("nk,nkd->nd", random.normal(size=(2000, 3)), planted[supports])
    rounds = list(ksvd(signals.astype(np.float32), atom_count=50, max_atoms=3, rounds=40))
    assert rounds[-1][1] < rounds[0][1] / 2
    assert np.mean(np.abs(rounds[-1][0].atoms @ planted.T).max(axis=0) > 0.99) > 0.85


@pytest.mark.parametrize("learner", ITERATIVE)
def test_a_learner_lowers_its_objective(learner):
    _, _, objectives = learn(learner, rounds=8)
    assert objectives[-1] < objectives[2] < objectives[0]
    assert objectives[-1] < 0.99 * objectives[0]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learned_dictionary_is_repeatable_and_serves_its_method(learner, tmp_path):
    settings = {"rounds": 2} if learner in ITERATIVE else {}
    first, again, other = (learn(learner, seed=seed, **settings)[1][-1] for seed in (0, 0, 1))
    assert first.digest == again.digest != other.digest

    (file := tmp_path / "mine.safetensors").write_bytes(first.to_bytes(""))
    assert load_dictionary(str(file)).digest == first.digest
    pair, method = [texture(seed=0), texture(seed=1)], LEARNERS[learner].method
    mine = fusion.fuse(pair, method=method, dictionary=str(file))
    assert np.abs(mine.astype(int) - fusion.fuse(pair, method=method)).mean() > 0.5


def test_the_atoms_of_the_data_dictionary_are_patches():
    examples, [dictionary], _ = learn("data")
    directions = Dictionary.normalised(examples).atoms
    assert_allclose((dictionary.atoms @ directions.T).max(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("name", LEARNED)
def test_a_bundled_dictionary_has_the_size_of_its_recipe(name):
    assert len(load_dictionary(name).atoms) == bundled_recipe(name).atom_count


def test_flat_patches_and_those_without_data_are_not_sampled():
    planes = np.stack([texture(seed=0), texture(seed=1)]).astype(np.float32) / 255
    valid = np.ones(planes.shape[1:], bool)
    planes[:, :, 50:], valid[:20] = 0.5, False
    planes[:, :20] *= 100
    examples = make_recipe("ksvd", {}).sample(
        [window_of(planes, valid)], 200, np.random.default_rng(0)
    )
    assert len(examples) == 200
    assert np.abs(examples).max() < 1
    assert np.linalg.norm(examples, axis=1).min() > 0.01


def test_a_ramp_is_binned_by_its_direction_and_a_flat_patch_has_none():
    down, across = np.indices((8, 8)).reshape(2, 64)
    angles = np.radians(30 * np.arange(12) + 10)[:, None]
    ramps = np.r_[np.cos(angles) * across + np.sin(angles) * down, np.zeros((1, 64))]
    assert_array_equal(orientations(ramps), [*range(6), *range(6), ORIENTATIONS])


@pytest.mark.parametrize(
    ("learner", "settings", "message"),
    [
        ("kvsd", {}, "did you mean 'ksvd'"),
        ("ksvd", {"atoms_count": 9}, "did you mean 'atom_count'"),
        ("data", {"rounds": 3}, "unknown data setting 'rounds'"),
        ("mod", {"atom_count": "many"}, "atom_count='many'"),
    ],
)
def test_a_wrong_recipe_is_named(learner, settings, message):
    with pytest.raises(fusion.SettingsError, match=message):
        make_recipe(learner, settings)
