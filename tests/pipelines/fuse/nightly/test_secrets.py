"""One secret, in every place that takes a URL or a credential, is neither stored nor shown."""

import json
import shutil
import traceback
from pathlib import Path

import pytest
import shapely

from fusion.methods import models
from pipelines import StorageError, fuse_archive
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import texture, write_pairs
from support.rasters import write_raster
from support.servers import S3_SECRET, free_port
from support.web import SECRET, holding, web_server

QUICK = "--method=average --metrics=none"
LOGIN, SIGNED = f"http://me:{SECRET}@{{host}}", f"?sig={SECRET}"

# Each command, and its exit code. The archive `in` holds a damaged scene.
PLACES = {
    "input": (f"fuse {LOGIN}/in OUT {QUICK}", 1),
    "missing input": (f"fuse {LOGIN}/none OUT {QUICK}", 2),
    "signed input": (f"fuse http://{{host}}/in/items.json{SIGNED} OUT {QUICK}", 2),
    "dead input": (f"fuse http://me:{SECRET}@127.0.0.1:{{closed}}/in OUT {QUICK}", 2),
    "output": (f"fuse IN {LOGIN}/out {QUICK}", 2),
    "manifest": (f"fuse {LOGIN}/in OUT --manifest=http://{{host}}/pairs.csv{SIGNED} {QUICK}", 0),
    "missing manifest": (f"fuse IN OUT --manifest=http://{{host}}/none.csv{SIGNED} {QUICK}", 2),
    "malformed manifest": (f"fuse IN OUT --manifest=http://{{host}}/job.toml{SIGNED} {QUICK}", 2),
    "config": (f"fuse --config={LOGIN}/job.toml", 1),
    "malformed config": (f"fuse --config={LOGIN}/pairs.csv", 2),
    "links of a STAC file": (f"fuse IN/items.json OUT {QUICK}", 0),
    "assets": (f"fuse IN/items.json OUT --assets={LOGIN}/in --only=far {QUICK}", 0),
    "signed assets": (
        f"fuse IN/items.json OUT --assets=http://{{host}}/in{SIGNED} --only=far {QUICK}",
        0,
    ),
    "area": (f"fuse IN OUT --area=http://{{host}}/area.json{SIGNED} {QUICK}", 0),
    "malformed area": (f"fuse IN OUT --area={LOGIN}/pairs.csv {QUICK}", 2),
    "dem": (f"fuse IN OUT --dem={LOGIN}/in/ir/a.tif --dem-heights={LOGIN}/in/ir/a.tif {QUICK}", 1),
    "unsettled dem": (f"fuse IN OUT --dem={LOGIN}/in/ir/a.tif {QUICK}", 2),
    "malformed dem": (f"fuse IN OUT --dem=http://{{host}}/pairs.csv{SIGNED} {QUICK}", 2),
    "weights": (f"fuse IN OUT --set=weights={LOGIN}/learned-pyramid-tuned.safetensors", 1),
    "missing weights": (f"fuse IN OUT --set=weights={LOGIN}/none.safetensors", 2),
    "signed weights": (f"fuse IN OUT --set=weights=http://{{host}}/m.safetensors{SIGNED}", 2),
    "dictionary": (f"fuse IN OUT --method=sr --set=dictionary={LOGIN}/ksvd-128.safetensors", 1),
    "scored images": (f"score IN {LOGIN}/in/vis OUT --metrics=en", 1),
    "scene": (f"scene {LOGIN}/in/ir/a.tif {LOGIN}/in/vis/a.tif -o OUT/a.tif {QUICK}", 0),
    "damaged scene": (f"scene {LOGIN}/in/ir/b.png {LOGIN}/in/vis/b.png -o OUT/b.png {QUICK}", 2),
    "report": (f"report {LOGIN}/none", 2),
    "stray argument": (f"fuse IN OUT {LOGIN}/in", 2),
    "bucket": (f"fuse s3://key:{SECRET}/more@bucket/in OUT", 2),
    "signed bucket": (f"fuse IN s3://bucket/out{SIGNED}", 2),
    "validation": (f"train IN OUT --validation={LOGIN}/none", 2),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A served folder, and its host."""
    folder = tmp_path_factory.mktemp("site")
    with web_server(folder) as host:
        url = LOGIN.format(host=host)
        for role in ("ir", "vis"):
            write_raster(folder / f"in/{role}/a.tif", texture(32, 32))
            (folder / f"in/{role}/b.png").write_bytes(b"damaged")
        for name in ("learned-pyramid-tuned", "ksvd-128"):
            shutil.copy(Path(models.__file__).with_name(f"{name}.safetensors"), folder)
        cells = f"a,{url}/in/ir/a.tif,http://{host}/in/vis/a.tif{SIGNED}"
        (folder / "pairs.csv").write_text(f"scene,infrared,visible\n{cells}\n")
        (folder / "area.json").write_text(shapely.to_geojson(shapely.box(14, 36, 16, 37)))
        items = [item("a", "", ""), item("far", f"{url}/in/", SIGNED)]
        (folder / "in/items.json").write_text(json.dumps({"features": items}))
        yield folder, host


def item(name, start, end):
    roles = {"infrared": "ir", "visible": "vis"}
    assets = {role: {"href": f"{start}{word}/a.tif{end}"} for role, word in roles.items()}
    properties = {"datetime": "2026-03-01T00:00:00Z"}
    return {"id": name, "geometry": None, "properties": properties, "assets": assets}


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_in_a_url(site, place, tmp_path, caplog):
    (folder, host), (command, code), output = site, PLACES[place], Store.at(tmp_path / "out")
    job = f'input = "in"\noutput = "{output.url}"\nmethod = "average"\n'
    (folder / "job.toml").write_text(job)
    if code == 2 and "OUT" in command:  # A failed start is recorded only after an earlier run.
        output.publish("runs/000001-20260301T000000Z-0000.json", b'{"status": "ok"}')
    command = command.format(host=host, closed=free_port())
    places = {"IN": f"{folder}/in", "OUT": output.url}
    words = (word.partition("/") for word in command.split())
    result = nightfuse(*(places.get(first, first) + slash + rest for first, slash, rest in words))
    assert result.returncode == code, result.stdout + result.stderr
    assert SECRET not in result.stdout + result.stderr + caplog.text
    assert holding(output) == []


def test_a_callers_traceback_shows_none(site, tmp_path):
    manifest = f"{LOGIN.format(host=site[1])}/none.csv{SIGNED}"
    with pytest.raises(StorageError) as failure:
        fuse_archive(site[0] / "in", tmp_path, manifest=manifest, method="average")
    assert SECRET not in "".join(traceback.format_exception(failure.value))


def test_a_new_password_makes_nothing_stale(site, tmp_path):
    _, host = site
    for login in (f"me:{SECRET}", f"m%65:{SECRET}"):
        url = f"http://{login}@{host}/in"
        result = nightfuse("score", url, f"{url}/vis", tmp_path, "--metrics=en", "--only=a")
    assert "0 scored, 1 current" in result.stdout


@pytest.mark.parametrize(("secret", "code"), [(S3_SECRET, 0), (SECRET, 2)])
def test_a_stores_keys(bucket, s3_server, tmp_path, secret, code):
    write_pairs(f"{bucket}/in", "a")
    endpoint, key = s3_server["AWS_ENDPOINT_URL"], s3_server["AWS_ACCESS_KEY_ID"]
    (config := tmp_path / "keys.toml").write_text(
        f'[storage.input]\nendpoint_url = "{endpoint}"\nkey = "{key}"\nsecret = "{secret}"'
    )
    command = "fuse", f"{bucket}/in", f"{bucket}/out", *QUICK.split()
    results = nightfuse(*command), nightfuse(*command, "--force", "--config", config)
    assert results[1].returncode == (code if shutil.which("minio") else 0)  # moto takes any key.
    assert not any(secret in result.stdout + result.stderr for result in results)
    assert holding(Store.at(f"{bucket}/out"), secret) == []
