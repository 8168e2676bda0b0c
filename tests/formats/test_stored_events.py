"""Release 0.3's tables of one visit that runs over two segments."""

import zipfile
from datetime import datetime
from pathlib import Path

from pipelines.config.lookout import Lookout
from pipelines.output.events.events import Events
from pipelines.output.events.table import read_events
from pipelines.output.ledger.ledger import Ledger
from pipelines.storage import Store


def test_stored_tracks_give_the_stored_event_under_its_id(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "events-3.zip") as files:
        files.extractall(tmp_path)
    store = Store.at(tmp_path)
    [stored] = read_events(store).to_pylist()
    [again], _ = Events(Ledger(store, store.list()), store.list(), {None: Lookout()}).rows("later")
    assert (stored["start"], len(stored["scenes"])) == (datetime(2026, 12, 25, 23, 59, 56), 2)
    assert again.items() <= stored.items()
    assert again["event"] == stored["event"]
