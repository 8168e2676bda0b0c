"""The greedy solvers beside `omp`. Where no library has one, its textbook form stands in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, lstsq
from sklearn.linear_model import orthogonal_mp

from fusion.errors import InputError
from fusion.methods.sparse.dictionary import load_dictionary
from fusion.methods.sparse.joint import joint_omp
from fusion.methods.sparse.matching import matching_pursuit
from fusion.methods.sparse.omp import omp
from fusion.methods.sparse.shared_support import group_omp, simultaneous_omp
from fusion.methods.sparse.torch_omp import torch_omp
from support.codes import dense, planted_codes, random_dictionary, real_patches

PURSUITS = ["classic", "order-recursive"]


def textbook_pursuit(signals, atoms, groups, turns):
    """Add the group most correlated with all the residuals, and refit by least squares."""
    support, codes = [], np.zeros((len(signals), len(atoms)))
    for _ in range(turns):
        scores = np.square((signals - codes @ atoms) @ atoms.T).sum(axis=0)
        support += list(max(groups, key=lambda group: scores[group].sum()))
        codes[:, support] = lstsq(atoms[support].T.astype(float), signals.T)[0].T
    return codes


def test_matching_pursuit_finds_a_planted_code():
    dictionary, planted = random_dictionary(), planted_codes(40, 96)
    codes = matching_pursuit(planted @ dictionary.atoms, dictionary, max_atoms=8)
    assert_allclose(dense(codes, dictionary), planted, atol=5e-3)


def test_matching_pursuit_is_the_textbook_algorithm():
    dictionary, patches = load_dictionary("ksvd-128"), real_patches(30)
    expected = np.zeros((30, 128))
    for code, patch in zip(expected, patches, strict=True):
        while np.linalg.norm(residual := patch - code @ dictionary.atoms) > 0.1:
            atom = np.abs(dictionary.atoms @ residual).argmax()
            if code[atom] == 0 and np.count_nonzero(code) == 6:
                break
            code[atom] += dictionary.atoms[atom] @ residual
    codes = matching_pursuit(patches, dictionary, max_atoms=6, tolerance=0.1)
    assert_allclose(dense(codes, dictionary), expected, atol=1e-4)


def test_simultaneous_omp_finds_a_planted_shared_support():
    dictionary = random_dictionary()
    planted = planted_codes(40, 96) * np.random.default_rng(2).normal(1, 0.3, size=(3, 40, 96))
    codes = simultaneous_omp(planted @ dictionary.atoms, dictionary, max_atoms=6)
    assert_allclose(dense(codes, dictionary), planted, atol=1e-4)
    assert_array_equal(codes.atoms[0], codes.atoms[2])


def test_simultaneous_omp_is_the_textbook_algorithm():
    dictionary, bundles = load_dictionary("ksvd-128"), real_patches(60).reshape(3, 20, 64)
    found = dense(simultaneous_omp(bundles, dictionary, max_atoms=5), dictionary)
    for index in range(20):
        expected = textbook_pursuit(bundles[:, index], dictionary.atoms, np.c_[:128], turns=5)
        assert_allclose(found[:, index], expected, atol=1e-3)


def test_group_omp_finds_planted_groups():
    dictionary = random_dictionary(group_sizes=[4] * 24)
    planted = planted_codes(40, 24, sizes=(2, -1.5)).repeat(4, axis=1)
    codes = group_omp((planted @ dictionary.atoms)[None], dictionary, max_groups=4)
    assert_allclose(dense(codes, dictionary)[0], planted, atol=1e-4)


def test_group_omp_is_the_textbook_algorithm_on_groups_of_any_size():
    dictionary, patches = random_dictionary(group_sizes=[2, 3, 7] * 8), real_patches(20)
    groups = np.split(np.arange(96), dictionary.part_starts[1:-1])
    found = dense(group_omp(patches[None], dictionary, max_groups=3), dictionary)[0]
    expected = [textbook_pursuit(patch[None], dictionary.atoms, groups, 3)[0] for patch in patches]
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("sources", [2, 3])
@pytest.mark.parametrize("structure", [{}, {"component_sizes": [48, 48]}], ids=["jsr", "gjsr"])
def test_joint_omp_tells_the_planted_common_part_from_the_innovations(sources, structure):
    dictionary = random_dictionary(**structure)
    common = np.pad(planted_codes(30, 48, sizes=(2, -1.5)), [(0, 0), (0, 48)])
    own = np.zeros((sources, 30, 96))
    for source in range(sources):  # On atoms of its own, or the split would not be unique.
        own[source, :, 48 + 16 * source :][:, :16] = planted_codes(30, 16, (1.0,), seed=source)
    found = joint_omp((common + own) @ dictionary.atoms, dictionary, max_atoms=8)
    assert_allclose(dense(found[0], dictionary), common, atol=1e-4)
    assert_allclose(dense(found[1], dictionary), own, atol=1e-4)


def test_joint_omp_gives_the_codes_of_scikit_learn_on_the_stacked_system():
    dictionary, (first, other) = load_dictionary("ksvd-128"), real_patches(60).reshape(2, 30, 64)
    signals, columns = np.stack([first, first + other / 3]), dictionary.atoms.T.astype(float)
    stacked = np.hstack([np.vstack([columns] * 2) / np.sqrt(2), block_diag(columns, columns)])
    theirs = orthogonal_mp(stacked, np.hstack(signals).T, n_nonzero_coefs=4).T.reshape(30, 3, 128)
    expected = theirs[:, :1] / np.sqrt(2) + theirs[:, 1:]
    common, own = (dense(part, dictionary) for part in joint_omp(signals, dictionary, max_atoms=4))
    assert_allclose(common + own, expected.transpose(1, 0, 2), atol=1e-3)


def test_joint_omp_says_how_many_sources_it_takes():
    with pytest.raises(InputError, match=r"takes 7 sources .* not 8"):
        joint_omp(np.ones((8, 1, 64)), load_dictionary("ksvd-512"), max_atoms=2)


@pytest.mark.parametrize("pursuit", PURSUITS)
def test_torch_omp_finds_a_planted_code(pursuit):
    dictionary, planted = random_dictionary(), planted_codes(40, 96)
    planted[0] = 0
    codes = torch_omp(
        planted @ dictionary.atoms, dictionary, max_atoms=6, pursuit=pursuit, device="cpu"
    )
    assert_allclose(dense(codes, dictionary), planted, atol=1e-4)


@pytest.mark.parametrize("pursuit", PURSUITS)
@pytest.mark.parametrize("limits", [{"max_atoms": 5}, {"max_atoms": 24, "tolerance": 0.15}])
def test_torch_omp_gives_the_codes_of_the_compiled_one(pursuit, limits):
    dictionary, patches = load_dictionary("ksvd"), real_patches(400, least_norm=0)
    compiled = dense(omp(patches, dictionary, pursuit=pursuit, **limits), dictionary)
    batched = dense(
        torch_omp(patches, dictionary, pursuit=pursuit, device="cpu", **limits), dictionary
    )
    assert np.isfinite(batched).all()
    assert np.mean(np.abs(batched - compiled).max(axis=1) < 1e-3) > 0.99
