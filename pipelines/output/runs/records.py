"""`runs/<run>.json`: the names of an output's runs, and the record that each one leaves."""

import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from pipelines.cluster.nodes import product_version
from pipelines.errors import MissingError
from pipelines.output.runs.summary import RunSummary
from pipelines.storage import Store

FORMAT = 1
REPORT_KEY = "report.html"
_KEY = re.compile(r"runs/(?P<run>\d{6,}-[^/]+)\.json")
_MOST_LOOKED_BACK = 30
_LIBRARIES = ("numba", "numpy", "pillow", "pyarrow", "ray")


def record_key(run: str) -> str:
    return f"runs/{run}.json"


def run_of_record(key: str) -> str | None:
    return match["run"] if (match := _KEY.fullmatch(key)) else None


def recorded_runs(store: Store) -> dict[str, str]:
    """The version of each run's record."""
    listing = store.list("runs")
    return {run: listing[key].version for key in listing if (run := run_of_record(key))}


def next_run(earlier: Iterable[str]) -> str:
    """A name that sorts after every earlier run's, whatever the clocks say."""
    numbers = (int(match[0]) for run in earlier if (match := re.match(r"\d+", run)))
    now = datetime.now(UTC)
    return f"{max(numbers, default=0) + 1:06d}-{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"


def publish_record(store: Store, summary: RunSummary) -> None:
    record: dict[str, Any] = {"format": FORMAT, "versions": _versions()}
    record |= {field.name: getattr(summary, field.name) for field in fields(summary)}
    record["failed"] = len(summary.failures)
    record["failures"] = [failure._asdict() for failure in summary.failures]
    for name in ("orphans", "kept", "withdrawn"):
        record[name] = [result._asdict() for result in record[name]]
    for name in ("deliveries", "by_camera"):
        record[name] = {camera: asdict(each) for camera, each in record[name].items()}
    store.publish(record_key(summary.run), _encoded(record))


def parse_record(data: bytes) -> RunSummary:
    """Raises ValueError if it is damaged. What an earlier release did not record is its default."""
    return _adapter().validate_json(data)


def last_concluded(store: Store, runs: Iterable[str]) -> tuple[RunSummary | None, list[str]]:
    """The last run that came to its end, and the runs since whose records still say `running`."""
    unfinished = []
    for run in sorted(runs, reverse=True)[:_MOST_LOOKED_BACK]:
        with suppress(ValueError, MissingError):  # A damaged record stays as it is.
            record = parse_record(store.read(record_key(run)))
            if record.status == "running":
                unfinished.append(run)
            elif record.error is None:
                return record, unfinished
    return None, unfinished


def mark_as_dead(store: Store, runs: Iterable[str], successor: str) -> None:
    """Close the records that were left open by runs that were killed, or could write no more."""
    error = f"it ended without a word, and run {successor} took over"
    for key in map(record_key, runs):
        record = json.loads(store.read(key))
        store.publish(key, _encoded(record | {"status": "interrupted", "error": error}))


@cache
def _adapter() -> TypeAdapter[RunSummary]:
    return TypeAdapter(RunSummary)


@cache
def _versions() -> dict[str, str]:
    return {"nightfuse": product_version()} | {name: version(name) for name in _LIBRARIES}


def _encoded(record: object) -> bytes:
    return json.dumps(record, indent=1, ensure_ascii=False).encode(errors="replace")
