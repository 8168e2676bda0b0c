"""Stopping once when a store has died, where each scene would wait for it and then fail."""

import time
from collections.abc import Iterable, Iterator

from pipelines.errors import StorageError
from pipelines.output.ledger.table import Row
from pipelines.storage import Store

_MOST_SHARE_OF_TIME = 0.1


def while_stores_answer(blocks: Iterable[list[Row]], *stores: Store) -> Iterator[list[Row]]:
    """Pass rows on. After a failure that is not the input's, see that each store is still there."""
    due = 0.0
    for rows in blocks:
        others = [row for row in rows if row["status"] != "failed" or row["bad_input"]]
        if len(others) < len(rows) and (asked := time.monotonic()) >= due:
            if trouble := next(filter(None, map(_trouble_with, stores)), None):
                yield others
                raise StorageError(f"{trouble}; the run has stopped, and the next one resumes it")
            due = asked + (time.monotonic() - asked) / _MOST_SHARE_OF_TIME
        yield rows


def _trouble_with(store: Store) -> str | None:
    try:
        return None if store.any_key() else f"{store.url} has gone, or holds no files any more"
    except StorageError as error:
        return f"{store.url} no longer answers ({error})"
