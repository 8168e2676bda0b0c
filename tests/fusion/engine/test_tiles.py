import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fusion.engine.tiles import cut_tiles, grown

sizes = st.integers(1, 90)


@given(st.tuples(sizes, sizes), st.integers(4, 100), st.integers(0, 20), st.integers(1, 16))
def test_tiles_cover_each_pixel_once_and_read_their_halo(shape, side, halo, lattice):
    numbers, visits = np.arange(np.prod(shape)).reshape(shape), np.zeros(shape, int)
    for tile in cut_tiles(shape, side, halo, lattice):
        visits[tile.write] += 1
        assert np.array_equal(numbers[tile.read][tile.keep], numbers[tile.write])
        assert np.isin(numbers[grown(tile.write, halo, shape)], numbers[tile.read]).all()
        assert all(span.start % lattice == 0 for span in tile.read)
    assert (visits == 1).all()
