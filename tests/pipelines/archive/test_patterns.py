import pytest

from fusion.errors import SettingsError
from pipelines.archive.pairing import pair_by_patterns

PAIR, STACK = ("infrared", "visible"), ("frame",)


@pytest.mark.parametrize(
    ("patterns", "keys", "name"),
    [
        (["a/{scene}.png", "b/{scene}.jpg"], ("a/x/1.png", "b/x/1.jpg"), "x/1"),
        (["{scene}/{scene}_0.png", "{scene}/*.jpg"], ("x/x_0.png", "x/any.jpg"), "x"),
        (["[a]?/{scene}.png", "(b)=+/{scene}.png"], ("[a]?/1.png", "(b)=+/1.png"), "1"),
        (["{scene}_heat.png", "{scene}.png"], ("1_heat.png", "1.png"), "1"),
        (["masks/{scene}.img", "./b/{scene}.img"], ("masks/1.img", "b/1.img"), "1"),
    ],
)
def test_patterns_pair_what_they_describe(patterns, keys, name):
    sources = [f"{role}={pattern}" for role, pattern in zip(PAIR, patterns, strict=True)]
    assert pair_by_patterns(keys, PAIR, sources[::-1]).scenes == {name: keys}


def test_files_left_over_are_listed_and_clutter_is_ignored():
    strays = ["a/2.png", "a/3.jpg", "a/3.png", "b/3.png", "c/1.png"]
    clutter = ["a/._1.png", "a/1.json"]
    patterns = ["infrared=a/{scene}.*", "visible=b/{scene}.*"]
    pairing = pair_by_patterns(["a/1.png", "b/1.png", *strays, *clutter], PAIR, patterns)
    assert (list(pairing.scenes), list(pairing.unpaired), pairing.ignored) == (
        ["1"],
        strays,
        clutter,
    )


def test_wildcard_stays_within_one_folder_and_orders_frames_by_number():
    keys = ["s/f10.png", "s/f2.png", "s/f/3.png", "t/f1.png"]
    pairing = pair_by_patterns(keys, STACK, ["frame={scene}/f*.png"])
    assert pairing.scenes == {"s": ("s/f2.png", "s/f10.png")}


def test_repeated_frame_patterns_give_the_order():
    patterns = ["frame=z/{scene}.png", "frame=aa/{scene}.png"]
    pairing = pair_by_patterns(["aa/1.png", "z/1.png"], STACK, patterns)
    assert pairing.scenes == {"1": ("z/1.png", "aa/1.png")}


def test_captured_name_cannot_leave_the_output_folder():
    patterns = ["infrared=a{scene}.png", "visible=b{scene}.png"]
    assert not pair_by_patterns(["a...png", "b...png", "a/1.png", "b/1.png"], PAIR, patterns).scenes


@pytest.mark.parametrize(
    ("roles", "pattern", "cause"),
    [
        (PAIR, "ir/{scene}.png", "ROLE=PATTERN"),
        (PAIR, "infared={scene}.png", "did you mean 'infrared'"),
        (PAIR, "infrared=ir/*.png", "needs {scene}"),
        (PAIR, "infrared=/data/{scene}.png", "relative"),
        (PAIR, "infrared={scene}.png", "no --source for visible"),
        (STACK, "frame={scene}.png", "one frame"),
    ],
)
def test_wrong_pattern_is_refused_with_its_cause(roles, pattern, cause):
    with pytest.raises(SettingsError, match=cause):
        pair_by_patterns([], roles, [pattern])


@pytest.mark.parametrize(
    ("patterns", "asked", "order"),
    [
        (["{scene}_{band}.tif"], [], [2, 3, 10]),
        (["{scene}_B{band}.tif"], ["b03", "B2"], [3, 2]),
        (["{scene}_B10.tif", "{scene}_B2.tif"], [], [10, 2]),
        (["{scene}_B10.tif", "{scene}_B2.tif"], ["B2", "B10"], [2, 10]),
    ],
)
def test_band_files_come_in_the_order_asked_for(patterns, asked, order):
    keys = ["x_heat.tif", "x_B10.tif", "x_B2.tif", "x_B3.tif"]
    sources = ["infrared={scene}_heat.tif", *(f"visible={pattern}" for pattern in patterns)]
    pairing = pair_by_patterns(keys, PAIR, sources, bands={"visible": asked})
    assert pairing.scenes == {"x": ("x_heat.tif", *(f"x_B{band}.tif" for band in order))}
    assert pairing.files_per_role == {"x": (1, len(order))}


def test_scene_that_lacks_a_repeated_pattern_is_listed():
    patterns = ["infrared=i/{scene}.tif", "visible=r/{scene}.tif", "visible=g/{scene}.tif"]
    assert (
        "g/{scene}" in pair_by_patterns(["i/1.tif", "r/1.tif"], PAIR, patterns).unpaired["r/1.tif"]
    )
