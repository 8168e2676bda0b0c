"""A model tells where it came from, and never how to log in there."""

import shutil
from pathlib import Path

from fusion.methods import models
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import write_pairs
from support.web import SECRET, holding, web_server


def test_a_training_and_its_export_hold_no_secret(plan, tmp_path):
    write_pairs(tmp_path / "held-out", "xy")
    shutil.copy(Path(models.__file__).with_name("aaf-tuned.safetensors"), tmp_path)
    with web_server(tmp_path) as host:
        url = f"http://me:{SECRET}@{host}"
        run = plan(validation=f"{url}/held-out", start=f"{url}/aaf-tuned.safetensors")
        assert run.card.start == f"http://{host}/aaf-tuned.safetensors"
        assert SECRET not in run.card.model_dump_json()
        run.folder.publish("model.safetensors", run.training().model())
        weights = f"weights={url}/aaf-tuned.safetensors"
        result = nightfuse("export", "aaf", "-o", tmp_path / "out/a.onnx", "--set", weights)
    assert (result.returncode, holding(Store.at(tmp_path / "out"))) == (0, [])
