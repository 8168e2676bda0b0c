"""An output keeps the defaults that it was first made with, so that upgrades move no results.

Each release that changes a default is a new edition. The tables hold what differs from today.
"""

from dataclasses import replace
from typing import Any

from fusion.quality.metrics import DEFAULT_METRICS
from fusion.tasks import Task

EDITION = 2

FORMER_OPTIONS: dict[int, dict[str, Any]] = {
    1: {
        "calibration": "fixed",
        "units": "stored",
        "clouds": "ignore",
        "clock_offset": {"": "ignore"},
        "video_qp": 0,
        "video_steady": False,
    },
}
"""Values of config fields, as they are once checked."""

_FORMER_TASKS: dict[int, dict[str, dict[str, Any]]] = {
    1: {
        "infrared-visible": {"default_method": "aaf"},
        "multi-focus": {"default_settings": {}},
        "pansharpen": {
            "default_method": "local-regression",
            "default_settings": {},
            "default_metrics": DEFAULT_METRICS,
        },
        "sar-optical": {"default_method": "sr"},
    },
}


def task_as_of(edition: int, task: Task) -> Task:
    return replace(task, **_FORMER_TASKS.get(edition, {}).get(task.name, {}))
