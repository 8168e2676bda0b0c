import numpy as np
import pytest

from fusion.sources.ranges import Range


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "uint32"])
@pytest.mark.parametrize(
    "view",
    [
        lambda unit: unit,
        lambda unit: unit.transpose(1, 2, 0),
        lambda unit: unit.transpose(1, 2, 0)[1:, ::-2],
        lambda unit: np.broadcast_to(unit[..., :1], unit.shape),
        lambda unit: unit[0].T,
    ],
)
def test_counts_are_rounded_and_clipped_however_they_lie_in_memory(dtype, view):
    unit = view(np.random.default_rng(0).integers(-512, 1024, (3, 9, 11)).astype("f4") / 512)
    limits = np.iinfo(dtype)
    exact = np.rint(unit.astype(float) * 40_000 - 100).clip(limits.min, limits.max)
    np.testing.assert_array_equal(Range(-100, 39_900).from_unit(unit, np.dtype(dtype)), exact)
