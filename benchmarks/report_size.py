"""The size of the report, and the time to build it: `python -m benchmarks.report_size [ROWS]`.

The output is made up, and as hard as a real one gets: 30 runs of 20 cameras and five methods, every
metric, a failure in a hundred, and pictures of pure noise, which JPEG cannot shrink.
"""

import sys
import tempfile
import time

import cv2
import numpy as np

from benchmarks.common import Targets
from fusion.metrics import GREY_METRICS
from pipelines.output.ledger import Ledger
from pipelines.output.records import REPORT_KEY, next_run, publish_record
from pipelines.output.summary import RunSummary
from pipelines.output.table import Row
from pipelines.report import write_report
from pipelines.storage import Store

RUNS, CAMERAS = 30, 20
LABELS = ("sr", "aaf", "hmsd", "maximum", "average")
WIDTH, HEIGHT = 1920, 1080


def make_output(archive: Store, output: Store, rows: int) -> None:
    random, ledger = np.random.default_rng(0), Ledger(output, {})
    for store, key in ((archive, "ir.png"), (archive, "vis.png"), (output, "fused/any.png")):
        noise = random.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
        store.publish(key, cv2.imencode(".png", noise)[1].tobytes())
    for numbers in np.array_split(np.arange(rows // len(LABELS)), RUNS):
        run = next_run([ledger.last_run])
        summary = RunSummary(run, "ok", input=archive.url, task="infrared-visible")
        made = [_row(n, label, run, random) for n in numbers.tolist() for label in LABELS]
        for row in made:
            summary.count(row, only_scored=False)
        ledger.append(run, made)
        publish_record(output, summary)
    ledger.commit()


def _row(number: int, label: str, run: str, random: np.random.Generator) -> Row:
    camera = f"camera-{number % CAMERAS}"
    row = {"scene": f"{camera}/{number:08d}", "label": label, "method": label, "run": run}
    row |= {"task": "infrared-visible", "settings": "{}", "fingerprint": ""}
    facts: Row = {"camera": camera, "sources": ["ir.png", "vis.png"], "warnings": []}
    if number % 100 == 0:
        return row | facts | {"status": "failed", "error": f"truncated after {number} bytes"}
    facts |= {"output": "fused/any.png", "width": WIDTH, "height": HEIGHT, "seconds": 1.0}
    scores = 10 + random.standard_t(5, len(GREY_METRICS))
    return row | facts | {"status": "ok"} | dict(zip(GREY_METRICS, scores.tolist(), strict=True))


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = Store.at(f"{folder}/output")
        make_output(Store.at(f"{folder}/archive"), output, rows)
        started = time.process_time()
        write_report(output)
        seconds, page = time.process_time() - started, output.read(REPORT_KEY)
    targets = Targets()
    targets.at_least("pictures in the gallery", page.count(b"data:image/jpeg"), 42)
    targets.at_most(f"{rows:,} rows: MB", len(page) / 1e6, 15)
    targets.at_most(f"{rows:,} rows: seconds of processor time", seconds, 30)
    targets.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
