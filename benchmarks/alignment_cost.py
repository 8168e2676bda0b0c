"""What looking costs an archive that is aligned already: python -m benchmarks.alignment_cost

Each archive is fused in this process with the defaults, and with `--register none`.
"""

import tempfile
import time
from typing import Any
from unittest.mock import patch

from benchmarks.common import Targets, data_set
from pipelines import fuse_archive

MOST_ADDED = 0.15
ROUNDS = 2
ARCHIVES: dict[str, dict[str, Any]] = {
    "roadscene-test": {},
    "msrs": {"exclude": "ir_warp/*"},
    "tno-test": {},
    "m3svd-video": {},
    "mfi-whu": {"task": "multi-focus"},
    "exposure-pairs": {"task": "multi-exposure"},
}


def work_seconds(name: str, register: str) -> float:
    """Processor time, without the report, which would hide the cost in so small an archive."""
    with tempfile.TemporaryDirectory() as output, patch("pipelines.fuse.job._report"):
        started = time.process_time()
        fuse_archive(data_set(name), output, register=register, executor="inline", **ARCHIVES[name])
        return time.process_time() - started


def main() -> None:
    targets = Targets()
    for name in ARCHIVES:
        rounds = [[work_seconds(name, how) for how in ("auto", "none")] for _ in range(ROUNDS)]
        looking, trusting = map(min, zip(*rounds, strict=True))
        targets.at_most(f"{name}: added to {trusting:.1f} s", looking / trusting - 1, MOST_ADDED)
    targets.exit()


if __name__ == "__main__":
    main()
