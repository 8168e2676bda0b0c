"""Two models side by side, from the command line to the report's paired comparison."""

import re

import pytest

from fusion.errors import SettingsError
from fusion.methods import models
from jobs.words import as_table
from pipelines.config.jobs import FuseConfig
from pipelines.config.models import with_a_variant_for_each_model
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import read_rows, write_pairs


def test_each_of_two_models_is_fused_and_the_report_says_if_they_differ(tmp_path):
    archive, output = write_pairs(tmp_path / "in", "abcd").url, tmp_path / "out"
    Store.at(tmp_path).publish("mine/model.safetensors", models.read_bundled("aaf-paper"))
    weights = ["--set=weights=tuned", f"--set=weights={tmp_path}/mine/model.safetensors"]
    result = nightfuse("fuse", archive, output, "--method=aaf", *weights, "--metrics=q_g")
    assert result.returncode == 0, result.stderr
    rows = read_rows(str(output))
    assert sorted(row["label"] for row in rows) == ["aaf-mine"] * 4 + ["aaf-tuned"] * 4

    loss = sum(row["q_g"] * (1 if row["label"] == "aaf-mine" else -1) for row in rows) / 4
    table = (output / "report.html").read_text().partition("Against aaf-tuned")[2]
    shown, word = re.search(r">\s*(-[\d.]+)<small>.*\s*<small>(\w+)", table).groups()
    assert (float(shown), word) == (pytest.approx(loss, abs=0.005), "worse")


def labels(tmp_path, paths, **options):
    for path in paths:
        Store.at(tmp_path).publish(path, models.read_bundled("learned-pyramid-tuned"))
    weights = [str(tmp_path / path) for path in paths]
    config = FuseConfig(input="in", output="out", set={"weights": weights}, **options)
    config = with_a_variant_for_each_model(config)
    return [*config.method, *config.variants]


def test_models_choose_their_network_and_get_labels_that_tell_them_apart(tmp_path):
    paths = ["may/best?.safetensors", "june/best/model.safetensors"]
    assert labels(tmp_path, paths, method=["average"]) == [
        "average",
        "learned-pyramid-may-best",
        "learned-pyramid-june-best",
    ]
    with pytest.raises(SettingsError, match="give each model a variant"):
        labels(tmp_path, paths, variants={"old": {"method": "aaf"}})


def test_no_other_setting_is_overruled_in_silence(capsys):
    assert as_table(["step=2", "halo=1", "step=4", "halo=1"], "--set") == {"step": "4", "halo": "1"}
    [warning] = capsys.readouterr().err.splitlines()
    assert "--set step is given more than once" in warning
