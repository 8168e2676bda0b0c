"""What the report costs to write, and to open: `python -m benchmarks.report_size [SCENES]`.

The output is made up, and as hard as a real one gets: 30 runs of 20 cameras and two methods, every
metric, a failure in a hundred, an event in 19 scenes, and pictures of pure noise, which JPEG
cannot shrink. Then one night adds 1% to it, and one changes nothing. With `chromium` on the PATH,
the page is opened too.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.common import Targets
from fusion.quality.metrics import GREY_METRICS
from pipelines.output.events.table import publish_events
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.output.runs.records import REPORT_KEY, next_run, publish_record, recorded_runs
from pipelines.output.runs.summary import Delivery, RunSummary
from pipelines.output.runs.tallies import tally
from pipelines.report.page.page import update_report
from pipelines.storage import Store

RUNS, CAMERAS = 30, 20
LABELS = ("sr", "maximum")
WIDTH, HEIGHT = 1920, 1080
FIRST_NOON, SCENE = datetime(2026, 1, 1, 12), timedelta(minutes=10)
TINY = (16, 16)  # Of images whose pictures cost nothing, to time the rest.


class MadeOutput:
    def __init__(self, folder: Path) -> None:
        self.archive, self.store = Store.at(folder / "archive"), Store.at(folder / "output")
        self._random, self._ledger = np.random.default_rng(0), Ledger(self.store, {})
        self._last = RunSummary()
        self._events: list[Row] = []

    def make_images(self, height: int, width: int) -> None:
        for store, key in ((self.archive, "ir"), (self.archive, "vis"), (self.store, "fused/any")):
            noise = self._random.integers(0, 256, (height, width, 3), np.uint8)
            store.publish(f"{key}.png", cv2.imencode(".png", noise)[1].tobytes())

    def run(self, numbers: Iterable[int]) -> None:
        name, last = next_run(recorded_runs(self.store)), self._last
        run = RunSummary(name, "ok", input=self.archive.url, task="infrared-visible", is_whole=True)
        run.settings, run.failures = {label: {} for label in LABELS}, list(last.failures)
        made = [self._row(number, label, name) for number in numbers for label in LABELS]
        for row in made:
            run.count(row, only_scored=False)
        run.scenes = last.scenes + len(made) // len(LABELS)
        delivered = Delivery(run.started_at, (run.scenes - last.scenes) // CAMERAS)
        run.deliveries = {f"camera-{number}": delivered for number in range(CAMERAS)}
        if eventful := [row for row in made[:: 19 * len(LABELS)] if row["status"] == "ok"]:
            self._events += map(_event_in, eventful)
            publish_events(self.store, self._events)
        self._ledger.append(name, made)
        self._ledger.merge()
        run.by_camera, self._last = tally(self._ledger.batches, run), run
        publish_record(self.store, run)

    def report(self) -> tuple[float, list[int]]:
        """Its processor time, and the size of each file that it wrote."""
        self._ledger.commit()
        before = self.store.list()
        ledger, started = Ledger(self.store, before), time.process_time()
        update_report(self.store, ledger, self.archive)
        seconds, after = time.process_time() - started, self.store.list()
        return seconds, [each.size for key, each in after.items() if before.get(key) != each]

    def _row(self, number: int, label: str, run: str) -> Row:
        camera = f"camera-{number % CAMERAS}"
        row: Row = {"scene": f"{camera}/{number:08d}", "label": label, "method": label, "run": run}
        row |= {"task": "infrared-visible", "settings": "{}", "fingerprint": ""}
        row |= {"camera": camera, "sources": ["ir.png", "vis.png"], "warnings": []}
        row["taken_at"] = FIRST_NOON + number // CAMERAS * SCENE
        if number % 101 == 0:
            return row | {"status": "failed", "error": f"truncated after {number} bytes"}
        row |= {"output": "fused/any.png", "width": WIDTH, "height": HEIGHT, "seconds": 1.0}
        row |= {"status": "ok", "doubts": ["misaligned"] if number % 103 == 0 else []}
        row |= {"watched": "yes", "unseen": [], "duration": SCENE.total_seconds()}
        scores = 10 + self._random.standard_t(5, len(GREY_METRICS))
        return row | dict(zip(GREY_METRICS, scores.tolist(), strict=True))


def _event_in(row: Row) -> Row:
    event: Row = {"event": row["scene"].replace("/", "-"), "camera": row["camera"]}
    event |= {"start": row["taken_at"], "end": row["taken_at"] + SCENE / 20, "box": [9, 9, 40, 90]}
    return event | {"scenes": [row["scene"]], "picture": "fused/any.png", "clip": "events/any.mp4"}


def time_in_a_browser(chromium: str, page: Path, scene: str) -> tuple[float, float]:
    """To load the page, and then to answer a first search: processor time of all its processes."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab, session = browser.new_page(), browser.new_browser_cdp_session()

        def spent() -> float:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes)

        tab.goto(page.with_name("runs").as_uri())  # A browser's first page also pays for its start.
        started = spent()
        tab.goto(page.as_uri())
        tab.wait_for_selector("#events.live", timeout=0)
        opened = spent()
        tab.evaluate("name => { location.hash = `find?q=${name}`; }", scene)
        tab.wait_for_selector(".found details[open]", state="attached", timeout=0)
        return opened - started, spent() - opened


def main(scenes: int) -> None:
    targets, tonight = Targets(), scenes // 100
    with tempfile.TemporaryDirectory() as folder:
        output = MadeOutput(Path(folder))
        for numbers in np.array_split(np.arange(scenes - 2 * tonight), RUNS):
            output.run(numbers.tolist())
        output.make_images(*TINY)
        seconds, _ = output.report()
        targets.at_most(f"{scenes:,} scenes, from nothing: s of processor time", seconds, 30)

        output.run(range(scenes - 2 * tonight, scenes - tonight))
        targets.at_most("a night that adds 1%: s of processor time", output.report()[0], 10)

        output.make_images(HEIGHT, WIDTH)
        output.run(range(scenes - tonight, scenes))
        targets.at_most("the same with large images: s of processor time", output.report()[0], 10)
        index = [each.size for key, each in output.store.list().items() if "/scenes-" in key]
        targets.at_most("the search's index: MB", sum(index) / 1e6, 25)

        output.run([])
        seconds, sizes = output.report()
        targets.at_most("an idle night: s of processor time", seconds, 1)
        targets.at_most("an idle night: files written", len(sizes), 1)
        targets.at_most("an idle night: kB written", sum(sizes) / 1e3, 200)

        if chromium := shutil.which("chromium"):
            page = Path(output.store.locate(REPORT_KEY))
            opened, found = time_in_a_browser(chromium, page, f"{scenes // 2:08d}")
            targets.at_most("opening the page: s of processor time", opened, 2)
            targets.at_most("the first search: s of processor time", found, 2)
    targets.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
