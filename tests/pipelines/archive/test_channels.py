"""Several cameras on one recorder, whose names say only the numbers of channels."""

import tomllib

import numpy as np
import pytest

from fusion.errors import SettingsError
from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from support.commands import nightfuse
from support.images import texture
from support.recorder import write

DAHUA = "NVR_ch{}_main_2026122522000{}_20261225220009.mp4"
SOURCES = [
    {"infrared": f"NVR_ch{n + 1}_main_{{time}}.mp4", "visible": f"NVR_ch{n}_main_{{time}}.mp4"}
    for n in (1, 3)
]


def record(folder, layout=DAHUA, kinds="VTNT"):
    """Visible, thermal, and a visible at night."""
    pictures = {"V": texture(bands=3), "T": texture(32, 40), "N": texture()}
    keys = [layout.format(channel, channel % 2) for channel in range(1, len(kinds) + 1)]
    for key, kind in zip(keys, kinds, strict=True):
        write(folder / "in" / key, np.array([pictures[kind]] * 2))
    return keys


def opened(folder, **options):
    return open_archive(ArchiveConfig(input=f"{folder}/in", output=f"{folder}/out", **options))


def by_proposal(folder, *flags):
    refusal = nightfuse("fuse", folder / "in", folder / "out", *flags)
    assert refusal.returncode == 2
    archive = opened(folder, **tomllib.loads(refusal.stderr.partition("\n")[2]))
    return {scene.camera: scene.keys for scene in archive.scenes}


@pytest.mark.parametrize(
    ("layout", "kinds", "cameras"),
    [
        (DAHUA, "VTNT", [(1, 0), (3, 2)]),
        (DAHUA, "VVTT", [(2, 0), (3, 1)]),
        (DAHUA, "VVT", [(2, 1)]),
        ("2026-12-25/22/cam{}/00.0{}.mp4", "TV", [(0, 1)]),
        ("2026-12-25/00{}/dav/22/22.00.0{}-22.00.09[R][0@0][0].mp4", "VT", [(1, 0)]),
    ],
)
def test_the_refusal_proposes_tables_that_pair_the_channels(tmp_path, layout, kinds, cameras):
    keys = record(tmp_path, layout, kinds)
    expected = {f"camera{n}": (keys[a], keys[b]) for n, (a, b) in enumerate(cameras, 1)}
    assert by_proposal(tmp_path) == expected


def test_a_pair_of_patterns_for_each_camera_is_refused_with_their_tables(tmp_path):
    keys = record(tmp_path)
    flags = [f"--source={role}={pattern}" for own in SOURCES for role, pattern in own.items()]
    expected = {"camera1": (keys[1], keys[0]), "camera2": (keys[3], keys[2])}
    assert by_proposal(tmp_path, *flags) == expected


def test_a_wildcard_may_not_join_two_cameras(tmp_path):
    for key in ("gate/a", "yard/a", "gate/b"):
        write(tmp_path / f"in/{key}_20261225220000.mp4", np.array([texture()] * 2))
    with pytest.raises(SettingsError, match=r"gate/a.* and yard/a.* are of two cameras"):
        opened(tmp_path, source=["infrared=*/a_{time}.mp4", "visible=*/b_{time}.mp4"])


def test_a_camera_with_its_own_source_has_its_options_and_leaves_the_other_files(tmp_path):
    record(tmp_path, kinds="VT")
    for role in ("ir", "vis"):
        write(tmp_path / f"in/roof_{role}_20261225220000.mp4", np.array([texture()] * 2))
    archive = opened(tmp_path, cameras={"gate": {"source": SOURCES[0], "nodata": 7}})
    found = [(scene.camera, bool(scene.options.nodata)) for scene in archive.scenes]
    assert (found, archive.pairing.unpaired) == ([("gate", True), ("roof", False)], {})


def test_a_file_may_not_be_of_two_cameras(tmp_path):
    record(tmp_path, kinds="VT")
    with pytest.raises(SettingsError, match="fits the source of 'a' and of 'b'"):
        opened(tmp_path, cameras={name: {"source": SOURCES[0]} for name in "ab"})


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ("x_A.jpg x_B.jpg", "--task multi-focus or --task multi-exposure"),
        ("pan/1.tif ms/1.tif", "--task pansharpen"),
        ("a/1.mp4 a/2.mp4", None),
        ("thermal/1.png thermal/2.png", None),
        ("ch1/1.png ch1/2.png ch2/1.png ch2/2.png", None),
        ("gate_20261225_220000.jpg gate_20261225_220100.jpg", None),
        ("yard.tif", None),
    ],
)
def test_another_task_is_suggested_only_if_it_suits_the_files(tmp_path, keys, hint):
    for key in keys.split():
        (tmp_path / "in" / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / key).write_bytes(b"?")
    with pytest.raises(SettingsError) as refusal:
        opened(tmp_path)
    assert (str(refusal.value).partition("would pair with ")[2] or None) == hint
