"""Nothing is skipped in silence, and a run that fails says so once, to people and to alerts."""

import errno
import json
import shutil
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest

from pipelines.fuse.worker import SceneWorker
from pipelines.report.page import page
from pipelines.storage import local
from support.commands import assert_refused, nightfuse
from support.images import encoded, texture, write_pairs
from support.nights import Night
from support.rasters import write_raster

QUICK = {"method": "average", "metrics": "none", "register": "none"}


@pytest.fixture(autouse=True)
def without_a_page(monkeypatch):
    monkeypatch.setattr(page, "update_report", lambda *_: None)


def gauges(night):
    lines = night.output.read("runs/nightfuse.prom").decode().splitlines()
    return {line.partition("{")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}


@pytest.mark.parametrize("keeps_old_file", [True, False])
def test_a_fused_row_of_a_manifest_that_now_names_no_file_fails(tmp_path, keeps_old_file):
    manifest = tmp_path / "pairs.csv"
    manifest.write_text("scene,infrared,visible\na,ir/a.png,vis/a.png\nb,ir/b.png,vis/b.png\n")
    night = Night(tmp_path, "ab", manifest=str(manifest), **QUICK)
    night.run()
    before = night.rows(), night.output.list("fused")
    manifest.write_text(manifest.read_text().replace("ir/a.png", "ir/typo.png"))
    if not keeps_old_file:
        night.input.delete("ir/a.png")
    [failure] = night.run(prune=True).failures
    assert (failure.scene, "ir/typo.png: it does not exist" in failure.error) == ("a", True)
    assert (night.rows(), night.output.list("fused")) == before


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("yard", lambda path: path.symlink_to("unmounted")),
        ("10.0.0.7", lambda path: path.symlink_to("unmounted")),
        ("knot", lambda path: path.symlink_to(path)),
        ("order.zip", lambda path: path.write_bytes(b"damaged")),
        ("map.ecw", lambda path: path.write_bytes(b"a format that is not read")),
    ],
)
def test_what_is_skipped_is_named_and_fails_a_strict_run(tmp_path, name, make):
    night = Night(tmp_path, "", **QUICK)
    night.input.publish("ir/a.png", encoded(texture()))
    night.input.publish("vis/a.png", encoded(texture(bands=3)))
    make(tmp_path / "in" / name)
    assert f"  {name}: " in night.command().stdout
    ways = [], ["--strict"], ["--strict", "--max-failures=1"], ["--strict", f"--exclude={name}"]
    assert [night.command(*flags).returncode for flags in ways] == [0, 1, 0, 0]


def dying_at_the_second_scene(monkeypatch, die):
    def fuse(worker, work):
        begun.append(work)
        if len(begun) == 2:
            die()
        return usual(worker, work)

    begun, usual = [], SceneWorker.fuse
    monkeypatch.setattr(SceneWorker, "fuse", fuse)
    return begun


def test_an_input_that_is_unmounted_midway_stops_the_run_once(tmp_path, monkeypatch):
    night, away = Night(tmp_path, "abcde", **QUICK), tmp_path / "away"
    begun = dying_at_the_second_scene(monkeypatch, lambda: shutil.move(night.input.url, away))
    assert_refused(night.command(), night.input.url, "the next one resumes")
    assert (len(begun), len(night.rows()), gauges(night)["nightfuse_run_success"]) == (2, 1, 0)
    shutil.move(away, night.input.url)
    assert (night.run().fused, night.summary.current) == (4, 1)


def test_a_bucket_that_stops_answering_stops_the_run_once(bucket, troubled, tmp_path, monkeypatch):
    url, is_dead = write_pairs(f"{bucket}/in", "abcde").url, []
    begun = dying_at_the_second_scene(monkeypatch, lambda: is_dead.append(True))
    with troubled(lambda _: 403 if is_dead else None):
        result = nightfuse("fuse", url, tmp_path, "--method=average")
    assert_refused(result, f"{url} no longer answers")
    assert len(begun) == 2
    assert "4 fused" in nightfuse("fuse", url, tmp_path, "--method=average").stdout


def test_an_output_inside_the_input_is_refused_under_another_name_of_its_protocol(bucket):
    url = write_pairs(f"{bucket}/two", "a").url
    result = nightfuse("fuse", url, f"{url.replace('s3:', 's3a:')}/out")
    assert_refused(result, "lies in the input")


@pytest.mark.parametrize("flags", [[], ["--force"]])
@pytest.mark.parametrize("gains_room", [True, False])
def test_a_full_output_leaves_no_success_for_an_alert_to_see(
    tmp_path, monkeypatch, flags, gains_room
):
    def replace_if_room(path, content):
        if gains_room and path == counts and not counts.exists():
            return replace(path, content)
        raise OSError(errno.ENOSPC, "No space left on device")

    night, replace = Night(tmp_path, "a", **QUICK), local._replace
    night.run()
    counts = Path(night.output.locate("runs/nightfuse.prom"))
    assert gauges(night)["nightfuse_run_success"] == 1
    monkeypatch.setattr(local, "_replace", replace_if_room)
    assert_refused(night.command(*flags), "No space left")
    assert gauges(night)["nightfuse_run_success"] == 0 if gains_room else not counts.exists()


def test_stac_links_lead_to_results_with_odd_names(tmp_path):
    night, names = Night(tmp_path, "", **QUICK), ["a#1", "b?c", "100%25", "d\\e"]
    for name in names:
        for role in ("ir", "vis"):
            write_raster(tmp_path / f"in/{role}/{name}.tif", texture(24, 24))
    night.run()
    found = set()
    for file in (tmp_path / "out/stac").glob("*/*/*-*.json"):
        href = json.loads(file.read_text())["assets"]["fused"]["href"]
        assert "\\" not in href
        found.add(unquote(urlsplit(urljoin(file.as_uri(), href)).path))
    assert found == {night.output.locate(f"fused/average/{name}.tif") for name in names}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"only = {'[' * 2000}{']' * 2000}", "nested more than 16 deep"),
        (f"[set{'.a' * 2000}]", "nested more than 16 deep"),
        (f"limit = {'9' * 5000}", "more than 64 bits"),
        (f"[set]\nstep = 0x{'f' * 5000}", "more than 64 bits"),
    ],
    ids=["arrays", "tables", "digits", "hexadecimal"],
)
def test_a_config_file_past_all_reason_is_refused(tmp_path, text, cause):
    (config := tmp_path / "job.toml").write_text(text)
    assert_refused(nightfuse("fuse", "in", "out", "--config", config), config, cause)
