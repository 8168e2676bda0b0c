"""Pairs that are found in columns are those of the layout, and leave the rest as it was."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.archive.deliveries import names_others
from pipelines.archive.layouts.plain import plain_pairs
from pipelines.archive.pairing import pair_by_layout

ROLES = ("infrared", "visible")
LAYOUTS = [
    ("gate/ir/{}.png", "gate/vis/{}.jpg"),
    ("IR/IR{}.jpg", "VIS/VIS{}.bmp"),
    ("Thermal/Yard_{}.png", "rgb/yard_{}.png"),
    ("é/{}_ir.png", "é/{}_vis.png"),
    ("day{0}/ir/20260301_2200{0}.png", "day{0}/vis/20260301_2200{0}.png"),
    ("ir/20260301_2200{}.png", "vis/20260301_2200{}.png"),
]
INTRUDERS = [
    "gate/ir/{}.jpg",
    "gate/ir_warp/{}.png",
    "gate/thermal/{}.png",
    "gate/ir/{}_thumb.png",
    "gate/labels/{}.png",
    "gate/ir/{}.txt",
    "ir/20260301T2200{}.png",
    "vis/20260301_2200{}.500.png",
]
numbers = st.sampled_from(["7", "10", "11", "12", "14", "15", "19", "30"])


@st.composite
def listings(draw):
    layouts = draw(st.lists(st.sampled_from(LAYOUTS), min_size=1, max_size=3))
    shared = draw(st.sets(numbers, min_size=3))
    keys = {form.format(n) for layout in layouts for form in layout for n in shared}
    forms = st.sampled_from([form for layout in layouts for form in layout] + INTRUDERS)
    return sorted(keys | draw(st.sets(st.builds(str.format, forms, numbers), max_size=3)))


def found_in_columns(keys):
    pairs = plain_pairs(pa.chunked_array([keys]), ROLES, names_others).to_pylist()
    return {pair["name"]: (keys[pair["first"]], keys[pair["second"]]) for pair in pairs}


@given(listings())
@settings(max_examples=300)
def test_leaving_plain_pairs_out_changes_nothing_else(keys):
    plain, whole = found_in_columns(keys), pair_by_layout(keys, ROLES)
    taken = {key for pair in plain.values() for key in pair}
    rest = pair_by_layout([key for key in keys if key not in taken], ROLES)
    assert (rest.scenes | plain, rest.unpaired) == (whole.scenes, whole.unpaired)
    assert (rest.ignored, len(rest.scenes) + len(plain)) == (whole.ignored, len(whole.scenes))


def test_all_but_one_pair_of_each_usual_layout_is_plain():
    for layout in LAYOUTS:
        keys = [form.format(number) for form in layout for number in range(10, 20)]
        assert len(found_in_columns(keys)) == 9


def test_a_sidecar_leaves_everything_to_the_layout():
    keys = [form.format(number) for form in LAYOUTS[0] for number in range(10, 20)]
    assert found_in_columns([*keys, "gate/ir/15.pgw"]) == {}
