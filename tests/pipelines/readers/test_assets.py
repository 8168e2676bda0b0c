"""A search result as the input: its assets lie in other folders and buckets."""

import json
import shutil

import pytest

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.storage import Store
from support.commands import nightfuse
from support.gateway import gateway
from support.products import earth_search, fuse, searched

QUICK = {"task": "pansharpen", "metrics": []}


def test_the_refusal_prints_the_flag_that_allows_the_assets(tmp_path, archive, output):
    products = [earth_search(tmp_path / "my data", day=day) for day in ("20240301", "20240306")]
    command = "fuse", searched(archive, *products), output, "--task=pansharpen", "--metrics=none"
    assert f"add --assets '{tmp_path}/my data'" in nightfuse(*command).stderr
    for said in ("2 fused", "2 current"):
        assert said in nightfuse(*command, "--assets", tmp_path / "my data").stdout


@pytest.mark.parametrize("way", ["data-private", "data/../data-private", "data/link"])
def test_a_prefix_allows_nothing_beside_it(tmp_path, archive, output, way):
    product = earth_search(tmp_path / "data-private")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/link").symlink_to(product.parent)
    search = searched(archive, product, root=f"{tmp_path}/{way}")
    with pytest.raises(SettingsError, match=f"add --assets {product}"):
        fuse_archive(search, output, assets=str(tmp_path / "data"), **QUICK)


def test_an_asset_that_is_named_through_a_link_to_the_input_lies_inside(tmp_path, archive, output):
    (link := tmp_path / "link").symlink_to(archive)
    search = searched(archive, earth_search(archive), root=str(link))
    assert fuse_archive(search, output, **QUICK).fused == 1
    assert fuse_archive(search, output, **QUICK).current == 1


def test_a_bucket_is_read_with_its_own_options_and_never_listed(
    tmp_path, archive, output, bucket, s3_server
):
    product, paths = earth_search(tmp_path / "data"), []
    for path in product.glob("*.tif"):
        Store.at(bucket).publish(f"{product.name}/{path.name}", path.read_bytes())
    with gateway(s3_server, lambda request: paths.append(request.path)) as endpoint:
        storage = {"assets": {bucket: {"endpoint_url": endpoint}}}
        search = searched(archive, product, root=bucket)
        [row] = fuse(search, output, assets=bucket, storage=storage).values()
    assert row["sources"][0] == f"{bucket}/{product.name}/B02.tif"
    assert {path[-4:] for path in paths} == {".tif"}


def test_only_a_result_whose_assets_have_gone_is_pruned(tmp_path, archive, output):
    data = tmp_path / "data"
    products = [earth_search(data, day=f"2024030{day}") for day in (1, 2, 3)]
    fuse(searched(archive, *products), output, assets=str(data))
    search = searched(archive, *products[1:])
    shutil.rmtree(products[1])
    rows = fuse(search, output, assets=str(data), prune_anyway=True)
    assert sorted(rows) == [products[0].name, products[2].name]


def test_an_asset_that_was_not_downloaded_is_read_beside_its_items_own_link(
    tmp_path, archive, output
):
    search = searched(archive, product := earth_search(tmp_path / "data"))
    [item] = json.loads(search.read_text())["features"]
    search.write_text(json.dumps(item | {"links": [{"rel": "self", "href": f"{product}/a.json"}]}))
    assert fuse_archive(search, output, assets=str(product), **QUICK).fused == 1
