"""What release 0.2 misread of satellite products is mended, and the sound results are left.

Commit a9afc84 made `misread-2.zip` from made products. Never make it anew. Each scene's folder
says what is particular about it. Of the items, `applied` lists an offset that it says was applied,
`denied` lists one that was and denies it, and `raised` and `plain` are right.
"""

import json

from pipelines import fuse_archive
from support import products
from support.images import read_rows
from support.nights import in_this_process

OPTIONS = {
    "optical": {"task": "pansharpen", "method": "brovey"},
    "radar": {"task": "sar-optical", "method": "average"},
}


def fuse(case):
    """The summary, and the folders of the images that it wrote."""
    before, options = case.list("out/fused"), OPTIONS[case.url.rpartition("/")[2]]
    with in_this_process():
        summary = fuse_archive(case.locate("in"), case.locate("out"), metrics="none", **options)
    assert not summary.failures
    return summary, {
        key.split("/")[3] for key, _ in case.list("out/fused").items() - before.items()
    }


def items(case):
    keys = (key for key in case.list("out/stac") if not key.endswith(("log.json", "tion.json")))
    documents = (json.loads(case.read(key)) for key in keys)
    return {item["properties"]["nightfuse:scene"]: item for item in documents}


def test_just_the_misread_products_are_fused_again_and_the_logos_withdrawn(unpack):
    case = unpack("misread-2.zip", "optical")
    summary, written = fuse(case)
    wrong = {"applied", "denied", "download", "older", "pleiades", "maxar", "skysat"}
    assert written == wrong | {"neo"}
    assert {result.scene.rpartition("/")[2] for result in summary.withdrawn} == {"LOGO"}
    assets = {scene.split("/")[0]: item["assets"]["fused"] for scene, item in items(case).items()}
    offsets = {name: asset["raster:bands"][0]["offset"] for name, asset in assets.items()}
    assert {name for name, offset in offsets.items() if offset} == {"raised", "landsat"}
    names = {"name": "B5", "common_name": "rededge", "center_wavelength": 0.704}
    for name in ("plain", "raised"):  # Their files are as they were, and their items say so.
        assert (assets[name]["eo:bands"][0], len(assets[name]["eo:bands"])) == (names, 6)
    assert fuse(case)[0].stale == {}


def test_a_radar_result_keeps_its_name_and_id_and_the_wrong_ones_are_withdrawn(unpack, tmp_path):
    case = unpack("misread-2.zip", "radar")
    name = "near/20240301T100021"
    before = items(case)[name]
    products.sentinel_2(tmp_path / "near", tile="33SVV", shift=300)  # It sorts first.
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        case.publish(f"in/{path.relative_to(tmp_path)}", path.read_bytes())

    summary, _ = fuse(case)

    after = items(case)
    assert [after[name][field] for field in ("id", "bbox")] == [before["id"], before["bbox"]]
    assert "unit" not in after[name]["assets"]["fused"]["raster:bands"][0]
    assert sorted(scene.split("/")[0] for scene in after) == ["asf", "near", "near"]
    assert sorted(result.scene.split("/")[0] for result in summary.withdrawn) == ["asf", "distant"]
    assert (len(read_rows(summary.output)), fuse(case)[0].stale) == (5, {})
