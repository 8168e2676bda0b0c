"""A stored table with later rows laid over it, so that it is never unpacked as a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.output.ledger.table import BATCH_ROWS, COLUMNS, completed, latest_rows

PRUNED = "pruned"
"""The status of a later row that takes the stored one out."""
_DECIDING = ("scene", "label", "run", "status")


@dataclass(frozen=True)
class Overlay:
    """Both parts are sorted by scene and label, and so is what they show together."""

    stored: pq.ParquetFile | None = None
    later: pa.Table = field(default_factory=COLUMNS.empty_table)

    @cached_property
    def schema(self) -> pa.Schema:
        stored = [self.stored.schema_arrow] if self.stored else []
        return pa.unify_schemas([COLUMNS, *stored, self.later.schema]).remove_metadata()

    @cached_property
    def whole(self) -> pa.Table:
        return self.select(self.schema.names)

    @cached_property
    def scenes(self) -> pa.ChunkedArray:
        return self.select(["scene"])[0]

    def under(self, tables: Sequence[pa.Table]) -> "Overlay":
        return Overlay(self.stored, latest_rows([self.later, *tables])) if tables else self

    def select(self, columns: Sequence[str]) -> pa.Table:
        return pa.Table.from_batches(self.batches(columns), self._part(columns))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if not len(self.later):
            yield from self._stored_batches(self._part(columns))
            return
        for part in self._merged(self._part(list(dict.fromkeys([*columns, *_DECIDING])))):
            yield from part.select(columns).combine_chunks().to_batches(BATCH_ROWS)

    def _merged(self, schema: pa.Schema) -> Iterator[pa.Table]:
        later = completed(self.later, schema).select(schema.names)
        for batch in self._stored_batches(schema):
            scene, label = batch["scene"][-1], batch["label"][-1]
            is_beside = pc.and_(
                pc.equal(later["scene"], scene), pc.less_equal(later["label"], label)
            )
            count = pc.sum(pc.or_(pc.less(later["scene"], scene), is_beside), min_count=0).as_py()
            rows, own, later = pa.table(batch), later[:count], later[count:]
            yield latest_rows([rows, own], without=PRUNED) if count else rows
        yield later.filter(pc.not_equal(later["status"], PRUNED))

    def _stored_batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if self.stored:
            for batch in filter(len, self.stored.iter_batches(BATCH_ROWS, columns=schema.names)):
                yield completed(batch, schema).select(schema.names)

    def _part(self, columns: Sequence[str]) -> pa.Schema:
        return pa.schema([self.schema.field(name) for name in columns])
