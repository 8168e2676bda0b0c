"""The secrets that release 0.2 stored are removed.

Commit a9afc84 made `secrets-2.zip`, with a password in the URLs of its input and its dictionary.
Never make it anew. `times.json` has the times of its results.
"""

import json
import os
import shutil
import zipfile
from pathlib import Path

from fusion.methods import models
from pipelines import fuse_archive
from pipelines.storage import Store
from support.web import SECRET, holding, web_server


def test_the_first_run_leaves_none_and_fuses_only_what_has_one_in_its_tags(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "secrets-2.zip") as files:
        files.extractall(tmp_path)
    for key, time in json.loads((tmp_path / "times.json").read_text()).items():
        os.utime(tmp_path / key, ns=(time, time))
    shutil.copy(Path(models.__file__).with_name("ksvd-128.safetensors"), tmp_path / "d.safetensors")
    output = Store.at(tmp_path / "out")
    places = {key.partition("/")[0] for key in holding(output)}
    assert places >= {"fused", "history", "metrics.parquet", "report.html", "runs", "stac"}

    with web_server(tmp_path) as host:
        url = f"http://me:{SECRET}@{host}"
        options = {"method": "sr", "set": {"dictionary": f"{url}/d.safetensors"}, "metrics": "en"}
        first = fuse_archive(f"{url}/in", output.url, **options)
        assert (first.fused, first.warnings, holding(output)) == (1, [], [])
        output.delete("metrics.parquet")
        second = fuse_archive(f"{url}/in", output.url, **options)
    assert (second.fused, second.failed_scenes, holding(output)) == (0, 1, [])
