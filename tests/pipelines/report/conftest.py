import html
import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import fusion
from fusion.tasks import TASKS
from pipelines.archive.describing import describe_scene
from pipelines.config.sources import SourceOptions
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.records import next_run, publish_record, recorded_runs
from pipelines.output.runs.summary import RunSummary
from pipelines.output.runs.tallies import tally
from pipelines.report.page.page import update_report
from pipelines.storage import Store
from support.images import encoded, texture


class MadeOutput:
    """An output whose runs are written by the real ledger, from rows with chosen metrics."""

    def __init__(self, folder):
        self.input, self.store = Store.at(folder / "in"), Store.at(folder / "out")
        self.path = folder / "out/report.html"
        sources = texture(seed=1), texture(seed=2, bands=3)
        self.input.publish("ir.png", encoded(sources[0]))
        self.input.publish("vis.png", encoded(sources[1]))
        for method in ("average", "maximum"):
            self.store.publish(f"fused/{method}.png", encoded(fusion.fuse(sources, method=method)))

    def row(self, scene, label="average", **changes):
        row = {"scene": scene, "label": label, "method": label, "task": "infrared-visible"}
        row |= {"settings": "{}", "status": "ok", "warnings": [], "fingerprint": ""}
        row |= {"sources": ["ir.png", "vis.png"], "output": f"fused/{label}.png"}
        row |= {"width": 80, "height": 64, "seconds": 0.5} | changes
        options = SourceOptions(TASKS[row["task"]])
        return row | {"spec": describe_scene(scene, row["sources"], (), options, {}.get).to_json()}

    def failure(self, scene, error, **changes):
        return self.row(scene, status="failed", error=error, output=None, **changes)

    def run(self, rows=(), **facts):
        ledger = Ledger(self.store, self.store.list())
        facts = {"status": "ok", "input": self.input.url, "task": "infrared-visible"} | facts
        facts.setdefault("scenes", len({row["scene"] for row in rows}))
        summary = RunSummary(next_run(recorded_runs(self.store)), **facts)
        for row in rows:
            summary.count(row, only_scored=False)
            summary.settings[row["label"]] = {"method": row["method"]}
        ledger.append(summary.run, [row | {"run": summary.run} for row in rows])
        if summary.pruned:
            ledger.remove(summary.run, summary.orphans)
        ledger.commit()
        summary.by_camera = tally(ledger.batches, summary)
        publish_record(self.store, summary)

    def page(self):
        update_report(self.store, None, self.input)
        return self.path.read_text()

    def text(self, section):
        """What a section says, without its markup."""
        markup = re.search(f'<section id="{section}".*?</section>', self.page(), re.S)[0]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.fixture
def output(tmp_path):
    return MadeOutput(tmp_path)


@pytest.fixture(scope="module")
def tab():
    """One for all tests: a new tab is a new process."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(20_000)
        expect.set_options(timeout=20_000)
        yield page


def served(url):
    bucket = url.split("/")[2]
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [rule | {"Resource": f"arn:aws:s3:::{bucket}/*"}],
    }
    Store.at(url).filesystem().call_s3(
        "put_bucket_policy", Bucket=bucket, Policy=json.dumps(policy)
    )
    return url.replace("s3:/", os.environ["AWS_ENDPOINT_URL"])


@pytest.fixture
def browse(tab, tmp_path):
    """Opens `out/report.html`, and in the end demands a silent console and no outside request."""
    complaints, requests = [], []
    listeners = dict.fromkeys(("console", "pageerror", "dialog"), lambda it: complaints.append(it))
    listeners["request"] = lambda request: requests.append(request.url)
    for event, listener in listeners.items():
        tab.on(event, listener)

    homes = ["data:", tmp_path.as_uri()]

    def open_report(width=1280, folder="out", height=900):
        """`folder` may be in a bucket, which is then opened to all."""
        tab.set_viewport_size({"width": width, "height": height})
        homes.append(served(folder) if "://" in folder else (tmp_path / folder).as_uri())
        tab.goto(f"{homes[-1]}/report.html")
        return tab

    open_report.complaints = complaints
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert [url for url in requests if not url.startswith(tuple(homes))] == []


@pytest.fixture
def everywhere(browse, bucket, tmp_path):
    """Opens the page from the disk, and then from a copy in a bucket."""

    def open_reports(**size):
        yield browse(**size)
        local, copy = Store.at(tmp_path / "out"), Store.at(f"{bucket}/out")
        for key in local.list():
            if key.startswith(("report.html", "fused/", "events/")):
                copy.publish(key, local.read(key))
        yield browse(folder=copy.url, **size)

    return open_reports


@pytest.fixture
def opened(output, browse):
    def open_report(width=1280):
        output.page()
        return browse(width)

    return open_report
