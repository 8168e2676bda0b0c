"""It is the default, unless weights are given for another network."""

import pytest
from numpy.testing import assert_array_equal

import fusion
from support.images import texture
from support.nights import Night
from support.servers import CHECKOUT

STORED = CHECKOUT / "tests/formats/stored"


@pytest.mark.parametrize(
    ("weights", "method"),
    [
        (None, "learned-pyramid"),
        (STORED / "learned-pyramid-model-1.safetensors", "learned-pyramid"),
        (STORED / "aaf-model-1.safetensors", "aaf"),
        ("paper", "aaf"),
        ("tuned", "learned-pyramid"),
        (CHECKOUT / "fusion/methods/models/dual-branch-roadscene.safetensors", "dual-branch"),
    ],
)
def test_without_a_method_the_weights_choose_it(weights, method, tmp_path):
    settings, pair = {"weights": str(weights)} if weights else {}, [texture(), texture(seed=1)]
    assert_array_equal(fusion.fuse(pair, **settings), fusion.fuse(pair, method=method, **settings))
    night = Night(tmp_path, set=settings, metrics="none", limit=1)
    night.run()
    assert [row["method"] for row in night.rows()] == [method]
