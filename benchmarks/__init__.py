"""One command for each figure in the docs: `python -m benchmarks.NAME`.

Importing this package holds the numerical libraries to one thread, before any of them is loaded.
"""

import os

for _variable in ("OMP", "OPENBLAS", "NUMBA"):
    os.environ[f"{_variable}_NUM_THREADS"] = "1"
os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
