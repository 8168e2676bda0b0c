"""Any sequence of edits, runs and kills ends like one fresh run."""

import tempfile
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.output import writing
from pipelines.output.ledger import ledger
from pipelines.storage import LocalStore
from support.images import encoded, texture
from support.nights import Night

pytestmark = pytest.mark.usefixtures("without_ray")

scenes = st.sampled_from("bcd")
options = st.fixed_dictionaries(
    {},
    optional={
        "range": st.just({"infrared": (0, 99)}),
        "format": st.just("jpeg"),
        "metrics": st.just("en,sd"),
        "only": st.just("[ab]"),
        "prune": st.just(True),
        "force": st.just(True),
    },
)
events = st.one_of(
    st.tuples(st.just("run"), options),
    st.tuples(st.just("kill"), options, st.integers(1, 14)),
    st.tuples(st.just("write"), scenes, st.integers(0, 2)),
    st.tuples(st.just("remove"), scenes),
    st.tuples(st.just("spoil"), st.sampled_from(["metrics.parquet", "fused/average/a.png"])),
    st.tuples(st.just("lose"), st.sampled_from(["metrics.parquet", "fused/average/a.png"])),
)


class Killed(BaseException):
    pass


@contextmanager
def dying_after(writes):
    """No later write or deletion happens, however the run tries to tidy up."""
    numbers = count()

    def mortal(operation):
        def attempt(*arguments):
            if next(numbers) >= writes:
                raise Killed
            return operation(*arguments)

        return attempt

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("publish", "publish_file", "swap", "delete"):
            patch.setattr(LocalStore, name, mortal(getattr(LocalStore, name)))
        yield


def live_through(night, event):
    match event:
        case "run", options:
            night.run(**options)
        case "kill", options, writes:
            with dying_after(writes):
                night.run(**options)
            if "lease.json" in night.output.list():
                night.output.publish("lease.json", b'{"seconds": 0}')  # It has run out.
        case "write", scene, seed:
            for role in ("ir", "vis"):
                night.input.publish(f"{role}/{scene}.png", encoded(texture(seed=seed)))
        case "remove", scene:
            night.input.delete(f"ir/{scene}.png")
        case "spoil", key if key in night.output.list():
            night.output.publish(key, b"spoilt")
        case "lose", key:
            night.output.delete(key)


@given(st.lists(events, min_size=2, max_size=10))
def test_any_sequence_ends_like_a_fresh_run(sequence):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "_RUNS_KEPT", 1)
        patch.setattr(writing, "_RECORD_EVERY_SECONDS", 0)
        night = Night(folder, method="average", metrics="en")
        for event in sequence:
            live_through(night, event)
        night.run(prune=True, metrics="en,sd")
        night.assert_like_a_fresh_run(metrics="en,sd")
        rows = night.rows()
        night.output.delete("metrics.parquet")
        assert night.redone(metrics="en,sd") == []
        assert night.rows() == rows
