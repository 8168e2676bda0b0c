"""The `nightfuse` command."""

import sys
from pathlib import Path


def main() -> None:
    # The packages have common names: those beside this file must win over a user's own `jobs/`.
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from jobs.cli import run

    run(sys.argv[1:])


if __name__ == "__main__":
    main()
