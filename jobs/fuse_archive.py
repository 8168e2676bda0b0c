"""`nightfuse fuse` on Ray Data: a script for `ray job submit -- python jobs/fuse_archive.py`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])  # The checkout, installed or not.
    from jobs.cli import run

    run(["fuse", "--executor=ray", *sys.argv[1:]])
