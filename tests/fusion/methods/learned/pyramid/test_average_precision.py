import numpy as np
import pytest

from benchmarks.people import average_precision


def test_a_person_counts_once_and_a_miss_lowers_recall():
    people = np.array([[0.2, 0.5, 0.1, 0.4], [0.5, 0.5, 0.1, 0.4], [0.8, 0.5, 0.1, 0.4]])
    guesses = np.c_[[0.9, 0.8, 0.7], people[[0, 0, 1]]]
    assert average_precision([guesses], [people]) == pytest.approx((1 + 2 / 3) / 3)
