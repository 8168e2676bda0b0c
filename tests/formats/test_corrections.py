"""The wrong results of releases 0.1 and 0.2 are mended, and the sound ones beside them are left.

Commits ec49ccb and a9afc84 made `wrong-1.zip` and `wrong-2.zip` from synthetic images, with the
options below. Never make them anew. A scene's name says what is particular about it. The gate's
sensors began their segments together, and the yard's a second apart. Commit a9afc84 also made
`misaligned-2.zip`, in which the gate's thermal sensor has a narrower view, and `uncured-2.zip`.
"""

import pytest

from pipelines import fuse_archive
from support.images import read_rows
from support.nights import in_this_process

OPTIONS = {
    "stills": {},
    "clips": {"nodata": 0},
    "recorder": {"time_tolerance": 1},
    "stacks": {"task": "multi-focus"},
    "formats": {"format": "jpeg"},
    "thermal": {},
    "cells": {"task": "multi-focus"},
    "pairs": {"format": "jpeg"},
    "cameras": {"format": "jpeg", "camera": "{camera}/*"},
    "brackets": {"format": "jpeg", "task": "multi-exposure"},
}


def fuse(case, **options):
    """The summary, and the scenes whose images it wrote."""
    before, options = case.list("out/fused"), OPTIONS[case.url.rpartition("/")[2]] | options
    with in_this_process():
        places = case.locate("in"), case.locate("out")
        summary = fuse_archive(*places, method="average", metrics="en", **options)
    written = (key for key, _ in case.list("out/fused").items() - before.items())
    return summary, {key.removeprefix("out/fused/average/").rpartition(".")[0] for key in written}


@pytest.mark.parametrize(
    ("release", "name", "wrong"),
    [
        (1, "stills", {"fill", "negative", "rainbow"}),
        (1, "clips", {"a"}),
        (1, "recorder", {"yard/20261225_120000", "yard/20261225_120010"}),
        (1, "stacks", {"uneven"}),
        (2, "formats", {"b"}),
    ],
)
def test_exactly_the_wrong_results_are_fused_again_and_only_once(unpack, release, name, wrong):
    case = unpack(f"wrong-{release}.zip", name)
    summary, written = fuse(case)
    assert (written, summary.fused, summary.failures) == (wrong, len(wrong), [])
    assert fuse(case)[0].stale == {}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("pairs", {"far", "near", "narrower"}),
        ("cameras", {"gate/1", "gate/2"}),
        ("brackets", {"by_hand"}),
    ],
)
def test_exactly_the_misaligned_results_are_aligned(unpack, name, wrong):
    case = unpack("misaligned-2.zip", name)
    assert fuse(case)[1] == wrong
    assert {row["scene"] for row in read_rows(case.locate("out")) if row["mended"]} == wrong
    assert fuse(case)[0].stale == {}


@pytest.mark.parametrize(
    ("name", "wrong", "cured_then"),
    [
        ("thermal", {"ironbow", "collar", "telemetry", "refused"}, {"rainbow", "masked"}),
        ("cells", {"channels"}, set()),
    ],
)
def test_exactly_the_misread_results_are_cured(unpack, name, wrong, cured_then):
    case = unpack("uncured-2.zip", name)
    assert fuse(case)[1] == wrong
    mended = {row["scene"] for row in read_rows(case.locate("out")) if row["mended"]}
    assert mended == wrong | cured_then
    assert fuse(case)[0].stale == {}


def test_a_result_of_previews_is_withdrawn_and_then_pruned(unpack):
    case = unpack("wrong-1.zip", "stills")
    assert [result.scene for result in fuse(case)[0].withdrawn] == ["sound_preview"]
    assert "out/fused/average/sound_preview.png" in case.list()
    assert fuse(case, prune=True)[0].pruned == 1
    assert "out/fused/average/sound_preview.png" not in case.list()
    assert "sound_preview" not in {row["scene"] for row in read_rows(case.locate("out"))}


def test_a_wrong_result_that_has_lost_a_source_is_untouched(unpack):
    case = unpack("wrong-1.zip", "recorder")
    case.delete("in/yard/ir/20261225_120001.mp4")
    summary, written = fuse(case)
    assert (written, summary.kept) == (
        {"yard/20261225_120010"},
        [("yard/20261225_120000", "average")],
    )


def test_an_option_of_clips_that_comes_with_the_upgrade_leaves_the_stills(unpack):
    assert fuse(unpack("wrong-2.zip", "formats"), video_qp=20)[1] == {"b"}


def test_an_option_of_stills_that_comes_with_the_upgrade_is_noticed(unpack):
    summary, _ = fuse(unpack("wrong-2.zip", "formats"), range={"infrared": (0, 99)}, dry_run=True)
    assert summary.stale == {"settings changed": 2}
