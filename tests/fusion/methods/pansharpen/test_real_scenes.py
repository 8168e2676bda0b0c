"""Real sensors, through the public interface."""

from functools import partial

import pytest
from numpy.testing import assert_allclose

from benchmarks.pansharpen_quality import (
    MOST_COST,
    SHIFTS,
    calibration_costs,
    full_size_scores,
    ours,
    pairs,
)
from fusion.tasks import PANSHARPEN

pytestmark = pytest.mark.usefixtures("shared")


def test_real_pairs_come_out_sharp_and_physical():
    for pair in filter(lambda pair: pair.is_real, pairs()):
        [fused] = ours(PANSHARPEN.default_method, pair.sharp, pair.bands)
        assert full_size_scores(pair, fused)["detail"] > 0.9, pair.name
        assert fused.min() >= 0
        assert_allclose(fused.mean(axis=(1, 2)), pair.bands.mean(axis=(1, 2)), rtol=0.005)


def test_by_walds_protocol_an_offset_costs_little():
    pair, default = next(pairs()), partial(ours, PANSHARPEN.default_method)
    for shift in SHIFTS.values():
        assert pair.wald(default, shift).ergas < 2.6


def test_calibration_costs_aligned_bands_next_to_nothing():
    default = partial(ours, PANSHARPEN.default_method)
    for pair in pairs():
        costs = calibration_costs(pair.wald(default), pair.wald(partial(default, calibrate=False)))
        assert max(costs) <= MOST_COST, pair.name
