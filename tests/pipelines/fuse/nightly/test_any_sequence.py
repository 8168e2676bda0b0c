"""The first of the sequences that `benchmarks.sequences` lives through."""

import pytest

from benchmarks.sequences import live_through
from pipelines.output import output

SEEDS = range(15)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_sequence_loses_nothing_and_ends_like_a_fresh_run(seed):
    site, ends_like_a_fresh_run = live_through(seed)
    assert (site.lost, ends_like_a_fresh_run) == (set(), True), site.told


def test_the_sequences_would_notice_a_careless_prune(monkeypatch):
    monkeypatch.setattr(output, "why_not_retention", lambda *_: None)
    assert any(live_through(seed)[0].lost for seed in SEEDS)
