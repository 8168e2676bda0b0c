"""`nightfuse doctor` finds what would cost a night, and leaves nothing behind."""

import shutil
from dataclasses import replace

import pytest
import torch

from pipelines.doctor import checks
from pipelines.doctor.checks import Examination
from pipelines.doctor.rights import Locations
from pipelines.storage import S3Store, Store
from support.commands import nightfuse
from support.gateway import gateway
from support.images import write_pairs


def to_mend(examination):
    return {each.topic: each.text for each in examination.of_node(gpus=0) if not each.is_fine}


def test_a_sound_machine_has_nothing_to_mend_and_keeps_no_trace(place):
    locations = Locations(write_pairs(f"{place}/in"), Store.at(f"{place}/out"))
    before = locations.input.list()
    with locations.marked() as marked:
        assert to_mend(Examination(marked)) == {}
    assert (locations.input.list(), locations.output.list()) == (before, {})


def test_other_versions_a_missing_codec_and_a_full_disk_are_named(monkeypatch):
    usage, examination = shutil.disk_usage("."), Examination(None)
    examination.versions["numpy"] = "1.0"
    monkeypatch.setitem(checks._CODECS, "av", {"H.999 writing": "libx999:w"})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**8))
    found = to_mend(examination)
    assert "and the driver's 1.0: install" in found["version"]
    assert found["codecs"].startswith("av lacks H.999 writing: install")
    assert found["scratch"].startswith("only 0.1 GB free")


def test_a_node_with_folders_of_its_own_is_told_and_writes_nothing(tmp_path):
    locations = Locations(write_pairs(tmp_path / "in"), Store.at(tmp_path / "out"))
    with locations.marked() as marked:
        own = replace(marked, input=Store.at(tmp_path / "a"), output=Store.at(tmp_path / "b"))
        found = to_mend(Examination(own))
    assert "has no files" in found["input"]
    assert "another folder here than on the driver" in found["output"]
    assert not (tmp_path / "b").exists()


def test_an_output_in_the_input_is_not_written_to(tmp_path):
    with Locations(write_pairs(tmp_path), Store.at(tmp_path / "out")).marked() as marked:
        assert "lies in the input" in to_mend(Examination(marked))["output"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("command", "fragment", "topic", "verb"),
    [
        ("GET", "/in/ir/", "input", "read"),
        ("PUT", "/out/", "output", "write"),
        ("DELETE", "/out/", "output", "delete"),
    ],
)
def test_each_missing_right_is_named(bucket, s3_server, command, fragment, topic, verb):
    write_pairs(f"{bucket}/in")
    with gateway(
        s3_server, lambda request: 403 if request.is_for(command, fragment) else None
    ) as url:
        stores = (Store.at(f"{bucket}/{side}", {"endpoint_url": url}) for side in ("in", "out"))
        [(found, text)] = to_mend(Examination(Locations(*stores))).items()
    assert found == topic
    assert text.startswith(f"cannot {verb} {bucket}")


def test_a_store_that_ignores_conditions_is_found_out(bucket, monkeypatch):
    monkeypatch.setattr(S3Store, "_swap", lambda self, key, data, _: self._put(key, data))
    locations = Locations(write_pairs(f"{bucket}/in"), Store.at(f"{bucket}/out"))
    assert "two runs could both take its lease" in to_mend(Examination(locations))["output"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="the cluster's GPUs may be real")
def test_the_command_examines_each_node(connected, tmp_path):
    result = nightfuse("doctor", write_pairs(tmp_path / "in").url, tmp_path / "out")
    node = result.stdout.partition("The node ")[2]
    assert "ok    output" in node
    assert "MEND  GPU      Ray lists 2, but torch" in node
    assert (result.returncode, result.stdout.splitlines()[-1]) == (2, "1 thing to mend.")
