"""Outputs of satellite products stay current, unless their results were wrong.

Commit ec49ccb made `deliveries-1.zip`, when no sidecar was read. `deliveries-2.zip` has the first
STAC catalogue and list of contents. Never make them anew.
"""

import json

import pytest

from pipelines import fuse_archive
from pipelines.storage import packed
from support.images import read_rows
from support.nights import in_this_process


def fuse(case, **options):
    with in_this_process():
        options |= {"task": "pansharpen", "method": "gram-schmidt", "metrics": "none"}
        return fuse_archive(case.locate("in"), case.locate("out"), **options)


def items(case):
    keys = (key for key in case.list("out/stac") if not key.endswith(("log.json", "tion.json")))
    return [json.loads(case.read(key)) for key in sorted(keys)]


def test_only_the_result_that_world_files_would_have_placed_is_fused_again(unpack):
    """The Landsat product has MTL, QA_PIXEL, and an `.aux.xml` of statistics."""
    case = unpack("deliveries-1.zip", "unpacked")
    summary = fuse(case)
    assert (summary.scored, summary.fused) == (1, 1)
    [fused] = (row for row in read_rows(summary.output) if row["source_signature"])
    assert fused["scene"] == "world"


def test_a_check_puts_earlier_results_into_the_catalogue(unpack):
    case = unpack("deliveries-1.zip", "unpacked")
    assert fuse(case).scored == 1
    landsat, _ = items(case)
    assert landsat["properties"]["datetime"] == "2024-03-01T09:41:07.500000Z"
    assert landsat["assets"]["fused"]["raster:bands"][0]["scale"] == 2e-5  # Of the counts.


def test_asking_for_the_products_units_fuses_it_again(unpack):
    case = unpack("deliveries-1.zip", "unpacked")
    assert fuse(case, units="product").fused == 2
    assert items(case)[0]["assets"]["fused"]["raster:bands"][0]["scale"] == 2e-5


def test_what_was_found_in_packs_is_used_again(unpack, monkeypatch):
    case = unpack("deliveries-2.zip", "packed")
    monkeypatch.setattr(packed, "_directories", {})
    monkeypatch.setattr(packed, "_opened", lambda *_: pytest.fail("a pack was opened"))
    assert fuse(case, dry_run=True).scenes == 2


def test_a_stored_catalogue_is_known_as_ours(unpack):
    case = unpack("deliveries-2.zip", "packed")
    case.delete("in/012345678010_01.zip")
    assert not fuse(case, prune=True).warnings
    assert [item["properties"]["constellation"] for item in items(case)] == ["landsat-9"]
