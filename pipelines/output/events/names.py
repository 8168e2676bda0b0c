"""The lasting ids of events, and the keys of their pictures and clips."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import timedelta
from itertools import count

from pipelines.digests import digest_of
from pipelines.output.ledger.table import Row

FOLDER = "events"
PREVIEW_KEY = re.compile(rf"{FOLDER}/[\w-]*-[0-9a-f]{{6}}\.[0-9a-f]{{12}}\.(jpg|mp4)")

_SLACK = timedelta(seconds=2)  # A clock's offset may be found later.
_LONGEST_NAME = 60


def named(events: Sequence[Row], earlier: Sequence[Row], run: str) -> list[Row]:
    """With `event` and `run`: those of an earlier one at that time, which it may have outgrown."""
    near, free = defaultdict[Hashable, list[Row]](list), {row["event"] for row in earlier}
    for row in earlier:
        for place in _places(row):
            near[place].append(row)
    taken, rows = set(free), []
    for event in events:
        alike = (row for place in _places(event) for row in near[place] if row["event"] in free)
        if same := next((row for row in alike if _is_at_once(row, event)), None):
            free.remove(same["event"])
            rows.append(event | {"event": same["event"], "run": same["run"]})
        else:
            taken.add(name := next(name for name in _names(event) if name not in taken))
            rows.append(event | {"event": name, "run": run})
    return rows


def preview_keys(event: str, content: object) -> tuple[str, str]:
    """They change with what is shown, so a file that is there is never stale."""
    stem = f"{FOLDER}/{event}.{digest_of(content)[:12]}"
    return f"{stem}.jpg", f"{stem}.mp4"


def _names(event: Row) -> Iterator[str]:
    camera, start = event["camera"], event["start"]
    origin = camera if camera and start else event["scenes"][0]
    words = re.sub(r"\W+", "-", origin, flags=re.ASCII)[-_LONGEST_NAME:].strip("-") or "event"
    moment = f"{start:%Y%m%dT%H%M%S}" if start else f"{event['offset']:.0f}s"
    return (f"{words}-{moment}-{digest_of([origin, moment, tries])[:6]}" for tries in count())


def _places(event: Row) -> Sequence[Hashable]:
    """Where to look for the same event."""
    if not (event["camera"] and event["start"]):
        return list(event["scenes"])
    ends = event["start"] - _SLACK, event["end"] + _SLACK
    return [(event["camera"], end.date(), end.hour) for end in ends]


def _is_at_once(one: Row, other: Row) -> bool:
    if one["start"] and other["start"]:
        return bool(max(one["start"], other["start"]) - _SLACK <= min(one["end"], other["end"]))
    return bool(abs(one["offset"] - other["offset"]) <= _SLACK.total_seconds())
