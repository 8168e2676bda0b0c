"""What looking costs an archive that is aligned already: python -m benchmarks.alignment_cost

Each archive is fused in this process with the defaults, and with `--register none`. Published
sets hold pairs that are plainly apart, which are left out.
"""

import sys
import tempfile
import time
from typing import Any
from unittest.mock import patch

import pyarrow.parquet as pq

from benchmarks.common import Targets, data_set
from pipelines import fuse_archive

MOST_ADDED = 0.15
IN_LINE = 3.5  # Pixels.
ROUNDS = 2
ARCHIVES: dict[str, dict[str, Any]] = {
    "roadscene-test": {},
    "msrs": {"exclude": "ir_warp/*"},
    "tno-test": {},
    "m3svd-video": {},
    "mfi-whu": {"task": "multi-focus"},
    "exposure-pairs": {"task": "multi-exposure"},
}


def run(name: str, **options: Any) -> tuple[float, list[str]]:
    """Processor time, without the report's; and the scenes that line up as they come."""
    with tempfile.TemporaryDirectory() as output, patch("pipelines.fuse.job._report"):
        started = time.process_time()
        fuse_archive(data_set(name), output, executor="inline", **ARCHIVES[name], **options)
        seconds, rows = time.process_time() - started, pq.read_table(f"{output}/metrics.parquet")
    related = (row for row in rows.to_pylist() if "unrelated" not in row["doubts"])
    return seconds, [row["scene"] for row in related if (row["offset_px"] or 0) < IN_LINE]


def main() -> None:
    targets = Targets()
    for name in sys.argv[1:] or ARCHIVES:
        scenes = run(name, register="none")[1]
        rounds = [
            [run(name, register=how, only=scenes)[0] for how in ("auto", "none")]
            for _ in range(ROUNDS)
        ]
        looking, trusting = map(min, zip(*rounds, strict=True))
        targets.at_most(
            f"{name}: added to {len(scenes)} scenes", looking / trusting - 1, MOST_ADDED
        )
    targets.exit()


if __name__ == "__main__":
    main()
