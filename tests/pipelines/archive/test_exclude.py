import zipfile

import pytest

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.archive.exclusion import excluded
from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from support.commands import nightfuse
from support.images import read_rows, write_pairs
from support.nights import in_this_process

KEYS = ["old/ir/1.png", "gate/old/2.png", "gate/ir/3_old.png", "bold/4.png", "gate/[5].png"]


def paired(folder, *globs, **options):
    config = ArchiveConfig(input=str(folder), output=f"{folder}-out", exclude=globs, **options)
    return open_archive(config).pairing


@pytest.mark.parametrize(
    ("glob", "positions"),
    [
        ("old", [0, 1]),
        ("./old/", [0, 1]),
        ("*_old.png", [2]),
        ("gate/*/*.png", [1, 2]),
        ("4.png", [3]),
        ("[5].png", [4]),
        ("Old", []),
    ],
)
def test_a_glob_names_a_file_or_a_folder_at_any_depth(glob, positions):
    assert excluded(KEYS, [glob]) == {KEYS[position] for position in positions}


def test_the_rest_pairs_as_if_they_were_not_there(tmp_path):
    write_pairs(str(tmp_path), ["a"]).publish("ir/a.jpg", b"a rival")
    (tmp_path / "notes.rar").touch()
    pairing = paired(tmp_path, "*.jpg", "*.rar")
    assert (list(pairing.scenes), pairing.ignored) == (["a"], ["ir/a.jpg", "notes.rar"])
    assert pairing.unpaired == pairing.unsupported == {}
    with pytest.raises(SettingsError, match="no scene is left by --exclude ir"):
        paired(tmp_path, "ir")


def test_a_manifests_scene_goes_with_any_of_its_files(tmp_path):
    write_pairs(str(tmp_path / "in"), ["a", "b"])
    manifest = tmp_path / "scenes.csv"
    manifest.write_text("scene,infrared,visible\na,ir/a.png,vis/a.png\nb,ir/b.png,vis/b.png\n")
    pairing = paired(tmp_path / "in", "ir/b.png", manifest=str(manifest))
    assert (list(pairing.scenes), pairing.ignored) == (["a"], ["ir/b.png", "vis/b.png"])


def test_it_reaches_into_packs(tmp_path):
    with zipfile.ZipFile(tmp_path / "night.zip", "w") as pack:
        for key in ("ir/a.png", "vis/a.png", "ir/b.png", "vis/b.png"):
            pack.writestr(key, b"pixels")
    [name] = paired(tmp_path, "b.png").scenes
    assert name.endswith("a")


def test_earlier_results_are_not_pruned(tmp_path):
    folders = write_pairs(str(tmp_path / "in")).url, tmp_path / "out"
    with in_this_process():
        fuse_archive(*folders, method="average", metrics="none")
        flags = ["--method", "average", "--metrics", "none", "--prune", "--exclude", "b.png"]
        result = nightfuse("fuse", *folders, *flags)
    assert "2 ignored" in result.stdout + result.stderr
    assert [row["scene"] for row in read_rows(str(folders[1]))] == ["a", "b", "c"]
