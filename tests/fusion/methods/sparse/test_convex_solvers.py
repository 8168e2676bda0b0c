import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from sklearn.linear_model import Lasso

from fusion.methods.sparse.dictionary import Dictionary, load_dictionary
from fusion.methods.sparse.lasso import basis_pursuit, non_negative_lasso, robust_lasso
from support.codes import dense, planted_codes, random_dictionary, real_patches


def scikit_learn_lasso(signal, dictionary, penalty, positive=False):
    lasso = Lasso(penalty / 64, fit_intercept=False, positive=positive, tol=1e-9, max_iter=10**6)
    return lasso.fit(dictionary.atoms.T.astype(float), signal.astype(float)).coef_


def test_basis_pursuit_finds_a_planted_code():
    dictionary, planted = random_dictionary(), planted_codes(40, 96)
    codes = basis_pursuit((planted @ dictionary.atoms)[None], dictionary, max_atoms=16, tolerance=0)
    assert_allclose(dense(codes, dictionary)[0], planted, atol=2e-3)


def test_basis_pursuit_reaches_the_optimum_of_a_linear_program():
    dictionary = random_dictionary(40, length=12)
    signals = np.random.default_rng(3).normal(size=(10, 12))
    found = dense(basis_pursuit(signals[None], dictionary, max_atoms=13, tolerance=0), dictionary)
    both_signs = np.hstack([dictionary.atoms.T, -dictionary.atoms.T])
    least = [linprog(np.ones(80), A_eq=both_signs, b_eq=signal).fun for signal in signals]
    assert_allclose(np.abs(found[0]).sum(axis=1), least, rtol=2e-3)
    assert_allclose(found[0] @ dictionary.atoms, signals, atol=5e-3)


@pytest.mark.parametrize(("max_atoms", "is_met"), [(64, True), (2, False)])
def test_basis_pursuit_ends_on_the_lasso_path_of_scikit_learn(max_atoms, is_met):
    dictionary, patches = load_dictionary("ksvd-128"), real_patches(8, least_norm=0.6)
    codes = basis_pursuit(patches[None], dictionary, max_atoms=max_atoms, tolerance=0.4)
    for code, patch in zip(dense(codes, dictionary)[0], patches, strict=True):
        residual = patch - code @ dictionary.atoms
        penalty = np.abs(dictionary.atoms[code != 0] @ residual).mean()
        assert_allclose(code, scikit_learn_lasso(patch, dictionary, penalty), atol=2e-3)
    left = np.linalg.norm(patches - codes.rebuild(dictionary)[0], axis=1)
    assert np.allclose(left, 0.4, rtol=1e-3) == is_met


def test_the_non_negative_lasso_finds_a_planted_code():
    dictionary = Dictionary.normalised(random_dictionary().atoms.clip(min=0))
    planted = np.abs(planted_codes(40, 96))
    codes = non_negative_lasso(
        (planted @ dictionary.atoms)[None], dictionary, max_atoms=32, penalty=1e-3
    )
    assert_allclose(dense(codes, dictionary)[0], planted, atol=5e-3)


def test_the_non_negative_lasso_reaches_the_objective_of_scikit_learn():
    dictionary, patches = load_dictionary("non-negative"), real_patches(8, with_means=True)
    codes = non_negative_lasso(patches[None], dictionary, max_atoms=64, penalty=0.05)
    ours = dense(codes, dictionary)[0]
    theirs = np.array([scikit_learn_lasso(patch, dictionary, 0.05, True) for patch in patches])

    def objective(codes):
        return np.square(patches - codes @ dictionary.atoms).sum(1) / 2 + 0.05 * codes.sum(1)

    assert ours.min() == 0
    assert_allclose(objective(ours), objective(theirs), rtol=1e-4)


@pytest.mark.parametrize("tasks", [1, 3])
def test_the_robust_lasso_finds_planted_codes_and_leaves_outliers_in_the_error(tasks):
    dictionary, planted = random_dictionary(), planted_codes(20 * tasks, 96).reshape(tasks, 20, 96)
    signals = planted @ dictionary.atoms
    signals[:, :5] = np.random.default_rng(4).normal(size=(tasks, 5, 64))
    codes = robust_lasso(signals, dictionary, max_atoms=32, error_weight=2.5 * np.sqrt(tasks))
    found = dense(codes, dictionary)
    assert_allclose(found[:, 5:], planted[:, 5:], atol=2e-3)
    errors = np.linalg.norm(signals - found @ dictionary.atoms, axis=2)[:, :5]
    assert (errors > 0.8 * np.linalg.norm(signals[:, :5], axis=2)).all()


@pytest.mark.parametrize("tasks", [1, 3])
def test_the_robust_lasso_reaches_the_optimum_that_scipy_finds(tasks):
    dictionary, weight = Dictionary(load_dictionary("ksvd-128").atoms[:40]), 3 * np.sqrt(tasks)
    atoms, bundles = dictionary.atoms.astype(float), real_patches(5 * tasks).reshape(tasks, 5, 64)
    ours = dense(robust_lasso(bundles, dictionary, max_atoms=40, error_weight=weight), dictionary)

    def objective(parts, signals):
        """Of x's positive and negative parts, in which it is smooth."""
        errors = signals - np.subtract(*parts.reshape(2, tasks, 40)) @ atoms
        pull = (weight * errors @ atoms.T / np.linalg.norm(errors)).ravel()
        return parts.sum() + weight * np.linalg.norm(errors), np.r_[1 - pull, 1 + pull]

    for codes, signals in zip(ours.swapaxes(0, 1), bundles.swapaxes(0, 1), strict=True):
        start = np.zeros(80 * tasks)
        theirs = minimize(objective, start, (signals,), jac=True, bounds=[(0, None)] * len(start))
        reached = objective(np.r_[codes, -codes].clip(min=0).ravel(), signals)[0]
        assert reached == pytest.approx(theirs.fun, rel=1e-4)
