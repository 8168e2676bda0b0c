"""The names of the kinds of array that are passed around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
AnyFloats = NDArray[np.floating[Any]]
"""Of whichever precision the caller has."""
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
