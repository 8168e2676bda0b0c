"""A large archive is planned in columns, with the outcome of planning it scene by scene."""

from dataclasses import asdict

import numpy as np
import pytest

from pipelines.archive import settled
from pipelines.plan import plan
from support.images import encoded, texture, write_pairs
from support.nights import Night

pytestmark = pytest.mark.usefixtures("without_ray")
OF_ONE_RUN = dict.fromkeys(("run", "seconds", "started_at"))


@pytest.fixture(scope="module", params=[(), "{camera}/*"])
def night(request, tmp_path_factory, without_ray):
    """Since its first run: a source changed, one gone and one new, an image lost and one spoilt."""
    night = Night(tmp_path_factory.mktemp("large"), "", camera=request.param, metrics="en")
    night.options["method"] = ["average", "maximum"]
    for camera in ("gate", "yard"):
        write_pairs(night.input.locate(camera), "123456")
    night.input.publish("yard/ir/4.png", encoded(np.zeros((64, 80), np.uint8)))
    night.input.publish("yard/ir/5.png", b"damaged")
    night.run()
    night.input.publish("gate/ir/2.png", encoded(texture(seed=9)))
    night.input.delete("gate/vis/3.png")
    write_pairs(night.input.locate("gate"), "7")
    night.output.delete("fused/maximum/gate/4.png")
    night.output.publish("fused/average/gate/5.png", b"spoilt")
    return night


@pytest.fixture
def judged(monkeypatch):
    """Archives are large from here on. Gives the scenes that were still looked at one by one."""

    def noting(self, scene, *more):
        names.add(scene.name)
        return step(self, scene, *more)

    names, step = set(), plan.StalenessCheck.step
    monkeypatch.setattr(settled, "FEWEST_FILES", 0)
    monkeypatch.setattr(plan.StalenessCheck, "step", noting)
    return names


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metrics": "en,sd"},
        {"method": ["average", "ifevip"]},
        {"range": {"infrared": (0, 99)}},
        {"cameras": {"yard": {"register": [1, 1]}}},
        {"camera": "yard/*"},
    ],
)
def test_the_plan_is_the_same(night, judged, monkeypatch, options):
    in_columns = night.run(dry_run=True, **options)
    monkeypatch.setattr(settled, "FEWEST_FILES", 1000)
    one_by_one = night.run(dry_run=True, **options)
    for summary in (in_columns, one_by_one):
        for delivery in summary.deliveries.values():
            delivery.last_at = delivery.hours = None
    assert asdict(in_columns) | OF_ONE_RUN == asdict(one_by_one) | OF_ONE_RUN


def test_settled_scenes_are_counted_and_kept_but_not_looked_at(night, judged):
    summary = night.run(prune=True)
    assert len(judged) <= 7  # Five need a look, and one of each layout gets one.
    assert (summary.scenes, summary.fused, summary.current, summary.pruned) == (12, 6, 16, 2)
    assert summary.doubts_by_camera["yard"]["blank-source"] == 2
    assert len(night.output.list("fused")) == 22
