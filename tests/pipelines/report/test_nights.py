"""One archive through many nights of real runs, and what a browser shows after each."""

import re
import shutil

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from pipelines.errors import StorageError
from pipelines.fuse import job
from pipelines.storage import LocalStore, Store
from support.commands import nightfuse
from support.images import encoded, texture
from support.nights import Night


class Site(Night):
    def __init__(self, place):
        super().__init__(
            place, "", method=["average", "maximum"], metrics="en", camera="{camera}/*"
        )
        self.pictures = 0

    def deliver(self, *scenes, roles=("ir", "vis"), damaged=False):
        for camera, _, name in (scene.partition("/") for scene in scenes):
            for role in roles:
                self.pictures += 1
                data = (
                    b"junk" if damaged and role == "vis" else encoded(texture(seed=self.pictures))
                )
                self.input.publish(f"{camera}/{role}/{name}.png", data)

    def remove(self, scene):
        camera, _, name = scene.partition("/")
        self.input.delete_all([f"{camera}/{role}/{name}.png" for role in ("ir", "vis")])

    def headline(self):
        return re.search("<h1>(.*)</h1>", self.output.read("report.html").decode())[1]

    def counts(self):
        """By name without its prefix, and camera."""
        families = text_string_to_metric_families(self.output.read("runs/nightfuse.prom").decode())
        return {
            f"{name.removeprefix('nightfuse_')} {labels.get('camera', '')}".strip(): value
            for family in families
            for name, labels, value, *_ in family.samples
        }


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def writes(monkeypatch):
    """The size of each file that is written, by key."""
    put, sizes = LocalStore._put, {}
    monkeypatch.setattr(
        LocalStore,
        "_put",
        lambda store, key, data: sizes.update({key: len(data)}) or put(store, key, data),
    )
    return sizes


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def marks(page):
    """New or old, by failed scene."""
    ages = (mark.partition(",")[0] for mark in words(page, "#failures .mark"))
    return dict(zip(words(page, "#failures li code"), ages, strict=True))


def tiles(page):
    counts = zip(words(page, ".tile dt"), words(page, ".count"), strict=True)
    return {name: int(count) for name, count in counts if count != "0"}


def tonight(page):
    return dict(zip(words(page, ".nights tbody th"), words(page, ".nights th + td"), strict=True))


def test_the_page_tells_the_state_of_the_archive_after_every_night(site, browse, tmp_path, writes):
    site.deliver("gate/1", "yard/1")
    site.run()
    page = browse()
    assert (words(page, "h1"), tiles(page)) == (["All went well"], {"Fused": 4})
    assert tonight(page) == dict.fromkeys(("gate", "yard"), "1 delivered 1 fused")

    # New scenes, and a bad file.
    site.deliver("gate/2", "yard/2")
    site.deliver("gate/bad", damaged=True)
    site.run()
    browse()
    assert (words(page, "h1"), marks(page)) == (["1 of 5 scenes failed"], {"gate/bad": "new"})
    assert tiles(page) == {"Fused": 4, "Current": 4, "Failed": 1}
    assert sorted(words(page, ".scenes .name")) == ["gate/2", "yard/2"]
    assert not re.search(r"\b1 (results|scenes|files)", page.inner_text("body"))

    # Another joins it, and the yard's thermal sensor stops.
    site.deliver("gate/worse", damaged=True)
    site.deliver("yard/3", roles=["vis"])
    site.run()
    browse()
    assert words(page, "h1") == ["2 of 6 scenes failed; yard has files without a partner"]
    assert marks(page) == {"gate/worse": "new", "gate/bad": "old"}
    assert words(page, "#failures .age") == ["1 new"]
    assert tonight(page) == {"gate": "1 delivered 2 failed", "yard": "1 unpaired"}
    assert site.counts().items() >= {"failed_scenes": 2, "camera_partnerless_files yard": 1}.items()

    # The input is out of reach.
    (tmp_path / "in").rename(tmp_path / "away")
    with pytest.raises(StorageError):
        site.run()
    (tmp_path / "away").rename(tmp_path / "in")
    browse()
    assert words(page, "h1") == ["The last run failed: it could not start"]
    assert "does not exist" in page.inner_text("#outcome")
    assert marks(page) == {"gate/worse": "old", "gate/bad": "old"}
    assert "not shown" not in page.inner_text("body")
    assert (site.counts()["run_success"], site.counts().get("failed_scenes")) == (0, None)

    # The bad files are removed, and the sensor is still dead. The run has nothing to fuse.
    site.remove("gate/bad")
    site.remove("gate/worse")
    site.deliver("yard/4", roles=["vis"])
    assert site.run().status == "ok"
    browse()
    assert words(page, "h1") == ["Nothing failed, but yard has files without a partner"]
    assert tiles(page) == {"Current": 8, "Unpaired": 2}
    assert page.locator("#failures, #orphans").count() == 0
    assert words(page, "#recovered code") == ["gate/bad", "gate/worse"]
    page.get_by_label("State").select_option("failed")
    expect(page.locator("#find [role=status]")).to_have_text("0 of 6 scenes")

    # The yard's files arrive, and the gate brings none.
    site.deliver("yard/3", "yard/4", roles=["ir"])
    site.run()
    browse()
    assert words(page, "h1") == ["Nothing failed, but gate is silent"]
    assert tonight(page) == {"gate": "silent", "yard": "2 delivered 2 fused"}
    assert site.counts().items() >= {"camera_silent gate": 1, "fused_scenes": 2}.items()

    # All is well again, and then a night has nothing to do.
    site.deliver("gate/5", "yard/5")
    site.run()
    assert site.headline() == "All went well"
    writes.clear()
    idle = site.run()
    browse()
    assert (words(page, "h1"), tiles(page)) == (
        ["Nothing new: every result is current"],
        {"Current": 16},
    )
    assert sorted(words(page, ".scenes .name")) == ["gate/5", "yard/5"]
    assert [head.endswith("run failed") for head in words(page, ".nights thead th")].index(
        True
    ) == 5
    assert writes.keys() == {f"runs/{idle.run}.json", "runs/nightfuse.prom", "report.html"}
    assert writes["report.html"] < 50_000


def test_the_scenes_of_an_adopted_copy_do_not_count_as_fused(site, tmp_path):
    site.deliver("gate/1", "gate/2")
    site.run()
    site.input = Store.at(
        shutil.copytree(tmp_path / "in", tmp_path / "copy", copy_function=shutil.copy)
    )
    site.deliver("gate/3")

    site.run(adopt=True)

    assert site.counts()["camera_fused_scenes gate"] == 1


def test_a_run_that_is_told_to_stop_says_so(site, monkeypatch):
    site.deliver("gate/1")
    site.run()

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "fuse_in_turns", stop)
    with pytest.raises(KeyboardInterrupt):
        site.run(force=True)

    assert site.headline() == "The run was interrupted"


def test_a_failed_start_leaves_a_new_place_untouched(site, tmp_path):
    with pytest.raises(StorageError):
        site.run()

    assert not (tmp_path / "out").exists()


def test_files_that_are_not_ours_are_neither_replaced_nor_deleted(site):
    theirs = ["report.html", "runs/nightfuse.prom", "report.html.d/picture-1.jpg"]
    for key in theirs:
        site.output.publish(key, b"<title>My nightfuse notes</title>")
    site.deliver("gate/1")

    said = nightfuse("fuse", site.input.url, site.output.url, "--method", "average")

    assert (said.returncode, said.stderr.count("move it away")) == (0, 2)
    assert "Report:" not in said.stdout
    assert nightfuse("report", site.output.url).returncode == 2
    assert {site.output.read(key) for key in theirs} == {b"<title>My nightfuse notes</title>"}
    site.output.delete("report.html")
    site.run()
    assert site.headline() == "All went well"
    assert site.output.read(theirs[2])


def test_the_files_beside_the_page_are_mended_and_do_not_pile_up(site, tmp_path):
    site.deliver("gate/1")
    site.run()
    files = {key: site.output.read(key) for key in site.output.list("report.html.d")}
    for key in files:
        if "/picture-" in key:
            site.output.publish(key, files[key][:9])

    site.run()
    assert {key: site.output.read(key) for key in site.output.list("report.html.d")} == files
    site.run(force=True)
    assert len(site.output.list("report.html.d")) == len(files) + 1  # The first charts.

    shutil.rmtree(tmp_path / "out/report.html.d")
    (tmp_path / "out/report.html.d").write_text("in the way")
    site.deliver("gate/bad", damaged=True)
    assert "report.html.d" in site.run().warnings[0]
    assert site.headline() == "1 of 2 scenes failed"
