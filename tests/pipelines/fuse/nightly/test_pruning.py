"""An input that is not mounted is never taken for retention, and retention needs no person."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.commands import assert_refused
from support.images import encoded, texture
from support.nights import Night, write_scenes

pytestmark = pytest.mark.usefixtures("without_ray")
QUICK = {"method": "average", "metrics": "none", "register": "none"}
DAYS = [f"2026-03-0{day}" for day in range(1, 7)]


def fused(place, scenes, **options):
    night = Night(place, "", **QUICK | options)
    write_scenes(night.input.url, scenes)
    assert night.run().fused == len(scenes)
    return night


def assert_deletes_only_if_overruled(night, *reason, left):
    before = night.rows(), night.output.list("fused")
    assert_refused(night.command("--prune"), "--prune-anyway", *reason)
    assert (night.rows(), night.output.list("fused")) == before
    assert night.records()[-1]["status"] == "failed"
    assert night.command("--prune-anyway").returncode == 0
    assert len(night.rows()) == len(night.output.list("fused")) == left
    assert night.command("--prune").returncode == 0


def emptied(folder):
    shutil.rmtree(folder)
    folder.mkdir()


def dead(folder):
    shutil.rmtree(folder)
    folder.symlink_to(folder.with_name("unmounted"))


def with_a_hidden_file(folder):
    emptied(folder)
    (folder / ".keep").touch()


@pytest.mark.parametrize(
    ("unmount", "reason"),
    [
        (emptied, "the folder gate held sources, and is empty"),
        (with_a_hidden_file, "is empty"),
        (dead, "gate held sources, and it is a link that leads nowhere"),
        (shutil.rmtree, "all of gate has gone"),
    ],
)
def test_one_cameras_mount_point(tmp_path, unmount, reason):
    night = fused(tmp_path, ["gate/a", "gate/b", "yard/a", "yard/b"])
    unmount(tmp_path / "in/gate")
    assert_deletes_only_if_overruled(night, reason, left=2)


@pytest.mark.parametrize(("name", "cameras"), [("{}/a", {}), ("{}", {"camera": "{camera}/*"})])
def test_retiring_a_camera_takes_a_person_though_it_is_the_oldest(tmp_path, name, cameras):
    scenes = [f"gate/{name.format(DAYS[0])}", f"yard/{name.format(DAYS[5])}"]
    night = fused(tmp_path, scenes, **cameras)
    shutil.rmtree(tmp_path / "in/gate")
    assert_deletes_only_if_overruled(night, "the whole camera gate has gone", left=1)


@pytest.mark.parametrize("unmount", [emptied, shutil.rmtree])
def test_the_image_folders_of_a_manifest(tmp_path, unmount):
    (manifest := tmp_path / "in/pairs.csv").parent.mkdir()
    manifest.write_text("scene,infrared,visible\na,ir/a.png,vis/a.png\nb,ir/b.png,vis/b.png\n")
    night = fused(tmp_path, "ab", manifest=str(manifest))
    for role in ("ir", "vis"):
        unmount(tmp_path / "in" / role)
    assert_deletes_only_if_overruled(night, left=0)


def test_the_folder_of_a_stac_files_assets(tmp_path):
    def item(name):
        folder = Path(name).parent
        roles = {"infrared": "ir", "visible": "vis"}
        assets = {role: {"href": f"{folder}/{word}/a.png"} for role, word in roles.items()}
        properties = {"datetime": "2026-03-01T00:00:00Z"}
        return {"id": str(folder), "geometry": None, "properties": properties, "assets": assets}

    write_scenes(tmp_path / "in", names := ["near/a", "far/a"])
    (file := tmp_path / "in/items.json").write_text(json.dumps({"features": [*map(item, names)]}))
    night = Night(tmp_path, "", **QUICK)
    night.input = type(night.input).at(file)
    assert night.run().fused == 2
    emptied(tmp_path / "in/far")
    assert_deletes_only_if_overruled(night, "the folder far", left=1)


@pytest.mark.parametrize("days", [DAYS[2:4], DAYS[4:]])
def test_much_that_is_not_the_oldest(tmp_path, days):
    night = fused(tmp_path, [f"{day}/{name}" for day in DAYS for name in "ab"])
    for day in days:
        shutil.rmtree(tmp_path / "in" / day)
    assert_deletes_only_if_overruled(night, "4 scenes", "not its oldest", left=8)


def test_tonights_scenes_are_fused_though_pruning_is_refused(tmp_path):
    night = fused(tmp_path, ["gate/a", "yard/a"])
    emptied(tmp_path / "in/gate")
    write_scenes(night.input.url, ["yard/b"])
    assert "--prune-anyway" in night.command("--prune", "--dry-run").stderr
    assert (night.run(prune=True).fused, night.summary.status) == (1, "failed")
    assert night.run(prune=True, only="yard/*").status == "ok"


@pytest.mark.parametrize("cameras", [{}, {"camera": "{camera}/*"}])
def test_each_camera_may_lose_its_oldest_nights(tmp_path, cameras):
    kept = {"gate": 5, "yard": 1}
    night = fused(tmp_path, [f"{camera}/{day}/a" for day in DAYS for camera in kept], **cameras)
    for camera, count in kept.items():
        for day in DAYS[:-count]:
            shutil.rmtree(tmp_path / "in" / camera / day)
    assert (night.run(prune=True).pruned, night.summary.status) == (6, "ok")


def test_the_oldest_stacks_may_go_whatever_their_names(tmp_path):
    night, names = Night(tmp_path, "", task="multi-focus", **QUICK), ["moth", "wasp", "tick", "ant"]
    for age, name in enumerate([*names, "bee", "fly"]):
        for frame in "12":
            night.input.publish(key := f"{name}/f{frame}.png", encoded(texture(24, 24)))
            os.utime(night.input.locate(key), (1.7e9 + age, 1.7e9 + age))
    night.run()
    for name in names:
        shutil.rmtree(tmp_path / "in" / name)
    assert night.run(prune=True).pruned == 4


def test_the_first_of_some_numbered_nights_may_go(tmp_path):
    night = fused(tmp_path, [f"night{n}/{DAYS[n]}_2{hour}0000" for n in (2, 1) for hour in "12"])
    shutil.rmtree(tmp_path / "in/night1")
    assert night.run(prune=True).pruned == 2


def test_an_earlier_batch_may_go_whatever_its_name(tmp_path):
    night = fused(tmp_path, ["spring/a", "spring/b"])
    write_scenes(night.input.url, ["autumn/a"])
    night.run()
    shutil.rmtree(tmp_path / "in/spring")
    assert night.run(prune=True).pruned == 2


def test_a_stack_is_not_fused_again_without_the_frames_behind_a_dead_link(tmp_path):
    night = Night(tmp_path, "", task="multi-focus", **QUICK)
    for folder in "123":
        night.input.publish(f"source_{folder}/a.png", encoded(texture(24, 24)))
    night.run()
    dead(tmp_path / "in/source_3")
    assert (night.run().fused, len(night.summary.kept)) == (0, 1)
