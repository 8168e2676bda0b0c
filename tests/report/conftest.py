import html
import re

import pytest

import fusion
from pipelines.output.ledger import Ledger
from pipelines.output.records import next_run, publish_record, recorded_runs
from pipelines.output.summary import RunSummary
from pipelines.report import write_report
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
        return row | {"width": 80, "height": 64, "seconds": 0.5} | changes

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
        publish_record(self.store, summary)

    def page(self):
        write_report(self.store)
        return self.path.read_text()

    def text(self, section):
        """What a section says, without its markup."""
        markup = re.search(f'<section id="{section}".*?</section>', self.page(), re.S)[0]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.fixture
def output(tmp_path):
    return MadeOutput(tmp_path)
