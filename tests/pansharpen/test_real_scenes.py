"""Wald's protocol on real sensors, through the public interface."""

import pytest

from benchmarks.pansharpen_quality import cases, run_cubic, run_ours
from fusion.tasks import TASKS

pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize("method", [TASKS["pansharpen"].default_method, "sparse-pansharpen"])
def test_real_scenes_meet_their_limits_and_beat_the_baselines(method):
    for case in cases():
        score = run_ours(case, method)
        assert score.ergas < min(run_ours(case, "gram-schmidt").ergas, run_cubic(case).ergas)
        assert case.most_ergas is None or score.ergas < case.most_ergas
        assert case.most_sam is None or score.sam < case.most_sam
