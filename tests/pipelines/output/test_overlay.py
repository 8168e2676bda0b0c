"""Rows laid over a stored table read as if all had been sorted together."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.output.ledger import overlay
from pipelines.output.ledger.table import latest_rows, to_parquet, to_table

results = st.tuples(st.sampled_from("abcdef"), st.sampled_from("xy"))


def rows(statuses, run, metric):
    fields = ({"scene": s, "label": label, "status": is_} for (s, label), is_ in statuses.items())
    return latest_rows([to_table([row | {"run": run, metric: 1.0} for row in fields])])


@given(
    st.dictionaries(results, st.just("ok")),
    st.dictionaries(results, st.sampled_from(["ok", "failed", overlay.PRUNED])),
)
def test_any_batches_give_the_rows_of_one_merge(earlier, later):
    stored, later = rows(earlier, "1", "en"), rows(later, "2", "sd")
    file = pq.ParquetFile(pa.BufferReader(to_parquet(stored, {})))
    expected = latest_rows([stored, later], without=overlay.PRUNED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlay, "BATCH_ROWS", 3)
        laid = overlay.Overlay(file).under([later])
        assert laid.whole.to_pylist() == expected.to_pylist()
        assert laid.select(["run"]) == expected.select(["run"])
