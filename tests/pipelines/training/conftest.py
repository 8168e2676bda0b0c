import pytest

from pipelines.training import run as planning
from pipelines.training.config import TrainConfig
from pipelines.training.hardware import Hardware
from support.images import write_pairs


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """From settings to a run on ten made pairs, with no cluster."""
    monkeypatch.setattr(planning, "find_hardware", lambda _, count: Hardware(count, 0, False, 0))
    monkeypatch.setattr(planning.NodeCheck, "require_of_all_nodes", lambda *_: None)
    archive = write_pairs(tmp_path / "in", "abcdefghij").url

    def plan(output="out", workers=1, validation=None, **settings):
        places = {"input": archive, "output": str(tmp_path / output), "validation": validation}
        config = TrainConfig(**places, workers=workers, set=settings)
        return planning.plan_run(config, *planning.open_course(config))

    return plan
