"""A camera's table holds for its scenes alone."""

import json

import pytest

from fusion.errors import SettingsError
from pipelines.config.jobs import FuseConfig
from support.commands import nightfuse
from support.images import read_image, write_pairs
from support.nights import Night, in_this_process

OWN = {"range": {"infrared": [0, 99]}, "register": [2, -1]}


@pytest.fixture
def night(tmp_path):
    for camera in ("gate", "yard"):
        write_pairs(tmp_path / "in" / camera, "ab")
    with in_this_process():
        yield Night(tmp_path, "", method="average", metrics="none", camera="{camera}/*")


def test_a_table_gives_what_the_same_options_give_for_all(night):
    night.run(**OWN)
    expected = read_image(night.output.locate("fused/average/yard/b.png"))
    assert night.redone(cameras={"yard": OWN}) == ["average/gate/a", "average/gate/b"]
    assert night.run(cameras={"yard": OWN}, force=True).fused == 4
    assert (read_image(night.output.locate("fused/average/yard/b.png")) == expected).all()
    assert night.redone() == ["average/yard/a", "average/yard/b"]


def test_a_tables_settings_win_over_flags(night, tmp_path):
    config = tmp_path / "night.toml"
    config.write_text('[cameras."gate"]\nset = { step = 4 }\n')
    flags = f"--config={config}", "--camera={camera}/*", "--method=sr", "--metrics=none"
    nightfuse("fuse", night.input.url, night.output.url, *flags, "--set=step=8")
    assert [json.loads(row["settings"])["step"] for row in night.rows()] == [4, 4, 8, 8]


def test_a_table_that_fits_no_scene_is_warned_of(night):
    [warning] = night.run(cameras={"gaet": OWN}).warnings
    assert warning == "the table of 'gaet' fits no scene; there are: gate, yard"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"range": {"radar": [0, 1]}}, "the table of 'gate'.*radar"),
        ({"set": {"colour": 1}}, "the table of 'gate'.*colour"),
        ({"workers": 2}, "cameras.gate.workers"),
        ({"task": "medical"}, "a run has one task"),
    ],
)
def test_a_wrong_table_is_refused_by_name(night, table, words):
    with pytest.raises(SettingsError, match=words):
        night.run(cameras={"gate": table})


def test_a_cameras_clock_offset_replaces_that_of_all():
    options = {"clock_offset": 2, "cameras": {"gate": {"clock_offset": {"infrared": 1.4}}}}
    config = FuseConfig.load(None, {"input": "in", "output": "out", **options})
    assert config.for_each_origin(lambda own: own.source_options.clocks.ahead) == {"gate": 1.4}
