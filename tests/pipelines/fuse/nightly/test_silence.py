"""The summary counts doubts, and names cameras that have stopped, wholly or in one sensor."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from pipelines.fuse.worker import SceneWorker
from pipelines.output.runs import summary
from support.commands import nightfuse
from support.images import encoded, texture
from support.nights import Night
from support.products import LANDSAT, landsat

pytestmark = pytest.mark.usefixtures("without_ray")


@dataclass
class Site:
    """Cameras that deliver a pair a night, on a calendar of their own."""

    night: Night
    today: datetime = field(default_factory=lambda: datetime(2026, 3, 1, 2, tzinfo=UTC))

    def now(self, _):
        return self.today

    def deliver(self, camera, roles=("ir", "vis"), infrared=None):
        picture = texture(seed=self.today.day)
        for role in roles:
            image = infrared if role == "ir" and infrared is not None else picture
            self.night.input.publish(f"{camera}/{role}/{self.today.day}.png", encoded(image))

    def next_night(self, *cameras, **options):
        for camera in cameras:
            self.deliver(camera)
        outcome = self.night.run(**options)
        self.today += timedelta(days=1)
        return outcome


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(Night(tmp_path, "", method="maximum", metrics="none", camera="{camera}/*"))
    monkeypatch.setattr(summary, "datetime", site)
    site.next_night("gate", "yard")
    site.next_night("gate", "yard")
    return site


def test_a_camera_is_silent_until_it_delivers_again(site):
    outcome = site.next_night("gate")
    assert (outcome.silent, outcome.status) == (["yard"], "ok")
    assert site.night.records()[-1]["silent"] == ["yard"]
    assert site.next_night("gate", strict=True).status == "failed"
    assert site.next_night("gate", "yard").silent == []


def test_a_night_without_any_delivery_names_every_camera_and_a_rerun_none(site):
    site.today -= timedelta(hours=23)
    assert site.next_night().silent == []
    assert site.next_night().silent == ["gate", "yard"]


def test_a_satellite_that_comes_every_third_night_is_not_silent_between(site):
    for _ in range(3):
        site.next_night("gate")
        site.next_night("gate")
        site.next_night("gate", "yard")
    silent = [site.next_night("gate").silent for _ in range(3)]
    assert silent == [[], [], ["yard"]]


def test_a_camera_whose_thermal_sensor_has_stopped_is_named(site):
    site.deliver("yard", roles=["vis"])
    outcome = site.next_night("gate")
    assert (outcome.partnerless, outcome.silent, outcome.status) == ({"yard": 1}, [], "ok")
    assert site.next_night("gate", strict=True).status == "failed"
    assert site.next_night("gate", "yard").partnerless == {}


def test_doubts_are_counted_by_cause_and_camera_and_fail_a_strict_run(site):
    site.deliver("yard", infrared=np.zeros((64, 80), np.uint8))
    outcome = site.next_night("gate")
    assert outcome.doubts_by_camera["yard"]["blank-source"] == outcome.doubts["blank-source"] == 1
    command = "fuse", outcome.input, outcome.output, "--camera={camera}/*", "--method=maximum"
    site.today -= timedelta(days=1)
    lenient, strict = (nightfuse(*command, "--metrics=none", *more) for more in ([], ["--strict"]))
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert "1 blank-source" in lenient.stdout


def test_a_format_that_is_not_read_is_unsupported_and_not_ignored(site):
    site.night.input.publish("gate/ir/march.rar", b"Rar!")
    site.night.input.publish("gate/ir/notes.txt", b"")
    outcome = site.next_night()
    assert outcome.unsupported == {"gate/ir/march.rar": ".rar is not read: unpack it"}
    assert outcome.ignored == 1


def test_a_camera_whose_scenes_an_interrupted_run_fused_is_not_silent(site, monkeypatch):
    def until_the_yard(self, work):
        if work.scene.camera == "yard":
            raise KeyboardInterrupt
        return fuse(self, work)

    fuse = SceneWorker.fuse
    with monkeypatch.context() as patch:
        patch.setattr(SceneWorker, "fuse", until_the_yard)
        with pytest.raises(KeyboardInterrupt):
            site.next_night("gate", "yard")
    assert site.next_night().silent == []


def test_a_satellite_is_not_silent_before_its_habit_is_known(tmp_path):
    night = Night(tmp_path, "", task="pansharpen", method="brovey", metrics="none")
    landsat(tmp_path / "in", LANDSAT.replace("LC09", "LC08"))
    night.run()
    landsat(tmp_path / "in")
    assert (night.run().fused, night.summary.silent) == (1, [])
