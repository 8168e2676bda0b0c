import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp_gram

from fusion.methods.sparse.dictionary import Dictionary, load_dictionary
from fusion.methods.sparse.omp import omp
from support.codes import dense, planted_codes, random_dictionary, real_patches

PURSUITS = ["classic", "order-recursive"]


@pytest.fixture(scope="module")
def patches():
    return real_patches(550, least_norm=0.01)


def residual_norms(signals, dictionary, **options):
    return np.linalg.norm(signals - omp(signals, dictionary, **options).rebuild(dictionary), axis=1)


@pytest.mark.parametrize("pursuit", PURSUITS)
@pytest.mark.parametrize(("count", "length"), [(128, 64), (77, 49), (3, 162)])
def test_a_planted_code_comes_back(pursuit, count, length):
    dictionary, planted = random_dictionary(count, length), planted_codes(50, count)
    codes = omp(planted @ dictionary.atoms, dictionary, max_atoms=6, pursuit=pursuit)
    assert_allclose(dense(codes, dictionary), planted, atol=1e-4)


def test_classic_pursuit_leaves_the_residuals_of_scikit_learn(patches):
    dictionary = load_dictionary("ksvd")
    atoms = dictionary.atoms.astype(float)
    theirs = orthogonal_mp_gram(atoms @ atoms.T, atoms @ patches.T, n_nonzero_coefs=8)
    expected = np.linalg.norm(patches - theirs.T @ atoms, axis=1)
    ours = residual_norms(patches, dictionary, max_atoms=8, pursuit="classic")
    assert np.mean(np.isclose(ours, expected, rtol=1e-3)) > 0.99


def test_order_recursive_pursuit_takes_the_atom_that_lowers_the_residual_most(patches):
    dictionary = Dictionary(load_dictionary("ksvd").atoms[:80])

    def residual(signal, support):
        chosen = dictionary.atoms[support].T.astype(float)
        return np.linalg.norm(signal - chosen @ np.linalg.lstsq(chosen, signal)[0])

    codes = omp(patches[:15], dictionary, max_atoms=4, pursuit="order-recursive")
    for signal, atoms in zip(patches, codes.atoms, strict=False):
        for place in range(4):
            best = min(residual(signal, [*atoms[:place], atom]) for atom in range(80))
            assert residual(signal, atoms[: place + 1]) == pytest.approx(best, rel=1e-3)


def test_a_code_ends_at_the_first_atom_that_meets_the_tolerance(patches):
    dictionary = load_dictionary("dct")
    codes = omp(patches, dictionary, max_atoms=64, tolerance=0.2, pursuit="classic")
    lengths = np.count_nonzero(codes.coefficients, axis=1)
    assert np.linalg.norm(patches - codes.rebuild(dictionary), axis=1).max() < 0.2001
    assert_array_equal(lengths == 0, np.linalg.norm(patches, axis=1) <= 0.2)
    assert (
        residual_norms(patches[lengths == 4], dictionary, max_atoms=3, pursuit="classic").min()
        > 0.2
    )


@pytest.mark.parametrize("pursuit", PURSUITS)
@pytest.mark.parametrize("name", ["ksvd", "dct"])
def test_more_atoms_than_the_rank_do_not_blow_up(patches, pursuit, name):
    left = residual_norms(patches, load_dictionary(name), max_atoms=64, pursuit=pursuit)
    shares = left / np.linalg.norm(patches, axis=1)
    assert shares.mean() < 0.02
    assert shares.max() < 0.3


@pytest.mark.parametrize("pursuit", PURSUITS)
def test_repeated_atoms_and_zero_signals_give_plain_codes(pursuit):
    dictionary = Dictionary(np.eye(4)[[0, 0, 1]])
    codes = omp(np.array([[0, 0, 0, 0], [2, 0, 5, 0.0]]), dictionary, max_atoms=3, pursuit=pursuit)
    assert_array_equal(codes.coefficients, [[0, 0, 0], [2, 0, 0]])


def test_a_code_does_not_depend_on_its_batch_or_on_pickling(patches):
    dictionary = load_dictionary("ksvd")
    whole = omp(patches, dictionary, max_atoms=8)
    part = omp(patches[7:38], pickle.loads(pickle.dumps(dictionary)), max_atoms=8)
    assert_array_equal(part.coefficients, whole.coefficients[7:38])


def test_signals_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="shape"):
        omp(np.zeros((3, 63)), load_dictionary("dct"), max_atoms=2)
