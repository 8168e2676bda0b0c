"""`runs/<run>.json`: the names of an output's runs, and the record that each one leaves."""

import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

from pydantic import TypeAdapter

from pipelines.cluster.nodes import product_version
from pipelines.output.summary import RunSummary
from pipelines.storage import Store

FORMAT = 1
REPORT_KEY = "report.html"
_KEY = re.compile(r"runs/(?P<run>\d{6,}-[^/]+)\.json")
_LIBRARIES = ("numba", "numpy", "pillow", "pyarrow", "ray")


def record_key(run: str) -> str:
    return f"runs/{run}.json"


def recorded_runs(store: Store) -> dict[str, str]:
    """The version of each run's record."""
    matches = ((_KEY.fullmatch(key), stored) for key, stored in store.list("runs").items())
    return {match["run"]: stored.version for match, stored in matches if match}


def next_run(earlier: Iterable[str]) -> str:
    """A name that sorts after every earlier run's, whatever the clocks say."""
    numbers = (int(match[0]) for run in earlier if (match := re.match(r"\d+", run)))
    now = datetime.now(UTC)
    return f"{max(numbers, default=0) + 1:06d}-{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"


def publish_record(store: Store, summary: RunSummary) -> None:
    record = {"format": FORMAT, "versions": _versions()}
    record |= {field.name: getattr(summary, field.name) for field in fields(summary)}
    record["failed"] = len(summary.failures)
    record["failures"] = [failure._asdict() for failure in summary.failures]
    record["orphans"] = [orphan._asdict() for orphan in summary.orphans]
    store.publish(record_key(summary.run), _encoded(record))


def parse_record(data: bytes) -> RunSummary:
    """Raises ValueError if it is damaged. What an earlier release did not record is its default."""
    return TypeAdapter(RunSummary).validate_json(data)


def mark_as_dead(store: Store, runs: Iterable[str], successor: str) -> None:
    """Close the records that killed runs left open."""
    for key in map(record_key, runs):
        with suppress(ValueError):  # A damaged record stays as it is.
            record = json.loads(store.read(key))
            if record.get("status") == "running":
                error = f"it stopped renewing its lease, and run {successor} took over"
                store.publish(key, _encoded(record | {"status": "interrupted", "error": error}))


@cache
def _versions() -> dict[str, str]:
    return {"nightfuse": product_version()} | {name: version(name) for name in _LIBRARIES}


def _encoded(record: object) -> bytes:
    return json.dumps(record, indent=1, ensure_ascii=False).encode(errors="replace")
