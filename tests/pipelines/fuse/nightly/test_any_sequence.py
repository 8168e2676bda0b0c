"""The first of the sequences that `benchmarks.sequences` lives through."""

import pytest

from benchmarks.sequences import live_through


@pytest.mark.parametrize("seed", range(25))
def test_any_sequence_loses_nothing_and_ends_like_a_fresh_run(seed):
    site, ends_like_a_fresh_run = live_through(seed)
    assert (site.lost, ends_like_a_fresh_run) == (set(), True), site.told
