"""Activities and rules, on codes that are small enough to work out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fusion.methods.sparse.activity import Coding, measure_activity, pool_features
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.rules import merge_details, merge_means

ATOMS = np.diag(np.float32([1, 1, 1, -1]))
SIGNALS = np.float32([[[3, -4, 0, 0.5]], [[1, 5, 2, -1]]])
CODES = Codes(np.int32([[[0, 1, 0]], [[1, 2, 0]]]), np.float32([[[3, -4, 0]], [[5, 2, 1]]]))
CODING = Coding(Dictionary(ATOMS), SIGNALS[None], CODES.at(None))
FIRST_WINS = np.float32([[3], [1]])


@pytest.mark.parametrize(
    ("activity", "expected"),
    [
        ("l0", [2, 3]),
        ("l1", [7, 8]),
        ("l2", [5, 30**0.5]),
        ("sparseness", [7 * (3 - 7 / 5), 8 * (3 - 8 / 30**0.5)]),
        ("error", [0.5, 1]),
        ("pooled", [3 + 2, 1 + 2.5]),
    ],
)
def test_activities(activity, expected):
    pooled = np.float32([1, 0.5, 0, 0])
    assert_allclose(measure_activity(CODING, activity, pooled)[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("rule", "from_codes", "residual"),
    [
        ("max", [3, -4, 0], 0.5),
        ("max-entry", [3, 5, 2], 0.5),
        ("weighted", [2.5, -1.75, 0.5], 0.125),
        ("sum", [4, 1, 2], 0.5),
    ],
)
def test_rules_rebuild_from_codes_or_keep_what_those_leave_out(rule, from_codes, residual):
    for rebuild, last in {"codes": 0, "pixels": residual}.items():
        fused = merge_details(SIGNALS, CODING, FIRST_WINS, rule, rebuild)
        assert_allclose(fused, [[*from_codes, last]], atol=1e-6)


def test_a_common_part_is_added_once():
    coding = CODING._replace(common=Codes(np.int32([[3]]), np.float32([[2]])))
    assert_allclose(merge_details(SIGNALS, coding, FIRST_WINS, "sum", "codes"), [[4, 1, 2, -2]])


@pytest.mark.parametrize(("mean", "expected"), [("winner", 2), ("largest", 6), ("average", 4)])
def test_means(mean, expected):
    assert_allclose(merge_means(np.float32([[2], [6]]), FIRST_WINS, mean), [expected])


def test_pooling_favours_the_atoms_of_the_sharper_source():
    down, across = np.indices((8, 8)).reshape(2, 64)
    dictionary = Dictionary.normalised(np.array([(-1.0) ** across, down - 3.5]))
    codes = Codes(np.int32([0, 1]), np.float32([1, 1])).at(np.s_[None, :, None, None])
    sharp, blurred = pool_features(Coding(dictionary, codes.rebuild(dictionary), codes))
    assert sharp > 0.5 > 0.01 > blurred
