import numpy as np
import pytest
from scipy import stats

from fusion.quality.differences import paired_difference


@pytest.mark.parametrize(("among", "confidence"), [(1, 0.95), (5, 0.99)])
def test_the_interval_is_that_of_scipys_paired_test(among, confidence):
    first, second = np.random.default_rng(0).random((2, 7))
    expected = stats.ttest_rel(first, second).confidence_interval(confidence)
    difference = paired_difference(first, second, among=among)
    assert (difference.low, difference.high) == pytest.approx(expected)


def test_a_small_gain_on_every_scene_shows_through_the_spread_between_scenes():
    scenes, noise = np.random.default_rng(0).normal(0, [[1], [0.01]], (2, 20))
    assert paired_difference(scenes + noise + 0.02, scenes).is_gain
    assert paired_difference(scenes, scenes + noise + 0.02).is_loss


def test_one_whole_pair_proves_nothing():
    difference = paired_difference([9, np.nan, 1], [1, 2, np.inf])
    assert (difference.mean, difference.pairs, difference.is_gain) == (8, 1, False)
