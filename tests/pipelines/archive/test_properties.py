import gc
from functools import partial
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.archive.pairing import pair_by_layout, pair_by_patterns

PAIR, STACK = ("infrared", "visible"), ("frame",)
PAIRERS = {
    "sensors": partial(pair_by_layout, roles=PAIR),
    "bands": partial(pair_by_layout, roles=("pan", "multispectral")),
    "stacks": partial(pair_by_layout, roles=STACK),
    "patterns": partial(
        pair_by_patterns, roles=PAIR, patterns=["infrared=ir{scene}.*", "visible=vis{scene}.*"]
    ),
}


def some(*choices):
    return st.lists(st.sampled_from(choices), min_size=1, max_size=4, unique=True)


@st.composite
def listings(draw):
    """Most combinations of a few folders and names, so that partners and rivals are common."""
    folders = some("", "ir/", "vis/", "IR/", "ir_x/", "ir/vis/", "A/", "B/", "src1/", "/", "ir../")
    stems = some("", "1", "2", "ir", "vis", "x", "X", "scene", "é [%", "..", "A_1")
    marks = some("", "_ir", "_vis", "_T", "_V", "-A", "-B", "_1", "_2", "_far")
    marks |= some("_pan", "_ms", "_B1", "_B01", "_B2", "_B8A", "_red")
    pieces = product(draw(folders), draw(stems), draw(marks), draw(some(".png", ".tif", ".txt")))
    keys = sorted(set(map("".join, pieces)))
    random = draw(st.randoms(use_true_random=True))
    return random.sample(keys, k=1 + len(keys) * 3 // 4)


every_pairer = pytest.mark.parametrize("pair", PAIRERS.values(), ids=PAIRERS)


@every_pairer
@given(keys=listings())
def test_order_of_the_listing_does_not_matter(pair, keys):
    assert repr(pair(keys)) == repr(pair(keys[::-1])) == repr(pair(sorted(keys)))


@every_pairer
@given(keys=listings())
def test_every_key_is_accounted_for_once(pair, keys):
    pairing = pair(keys)
    paired = [key for sources in pairing.scenes.values() for key in sources]
    assert sorted([*paired, *pairing.unpaired, *pairing.ignored]) == sorted(keys)


@every_pairer
@given(keys=listings())
def test_names_are_safe_output_paths(pair, keys):
    for name in pair(keys).scenes:
        assert {"", ".", ".."}.isdisjoint(name.split("/"))


@every_pairer
@given(keys=listings(), others=listings())
def test_files_in_another_folder_leave_scenes_as_they_are(pair, keys, others):
    grown = pair(keys + [f"elsewhere/{key}" for key in others])
    assert pair(keys).scenes.items() <= grown.scenes.items()


def test_garbage_collector_is_left_running():
    pair_by_layout(["ir.png", "vis.png"], PAIR)
    assert gc.isenabled()
