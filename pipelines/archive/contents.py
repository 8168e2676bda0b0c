"""What a listing cannot tell of a file, found once for each version and kept with the output."""

import json
from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fusion._support.urls import without_secrets
from fusion.errors import InputError
from pipelines.errors import StorageError
from pipelines.storage import File, Store

CONTENTS_KEY = "history/contents.parquet"
_MARK = {b"nightfuse-contents": b"1"}
_SCHEMA = pa.schema(dict.fromkeys(("question", "key", "version", "answer"), pa.string()), _MARK)
_FILES_AT_ONCE = 16


class Answers(NamedTuple):
    given: dict[str, Any]
    refused: dict[str, str]
    """Why a file gave none. Both are by key."""


class Contents:
    """Without it, or with a damaged one, the files are simply looked into again."""

    def __init__(self, store: Store | None = None, files: Container[str] = ()) -> None:
        self._store, self._is_foreign = store, False
        self._answers: dict[tuple[str, str], tuple[str, str]] = {}
        self._is_changed = False
        if store and CONTENTS_KEY in files:
            self._load(store.read(CONTENTS_KEY))

    @property
    def is_behind(self) -> bool:
        return self._is_changed and not self._is_foreign

    def ask(self, look: Callable[[File], Any], files: Iterable[File]) -> Answers:
        """What `look` says of each file, as JSON would hold it. Its name is stored with that."""

        def answer(file: File) -> None:
            try:
                found = {"answer": look(file)}
            except InputError as error:
                found = {"refusal": str(error).removeprefix(f"{file}: ")}
            except StorageError as error:  # The next run may fare better.
                answers.refused[file.key] = str(error)
                self._answers.pop((question, file.key), None)
                return
            self._answers[question, file.key] = _version(file), without_secrets(json.dumps(found))
            self._is_changed = True

        question, files, answers = look.__name__, list(files), Answers({}, {})
        known = (self._answers.get((question, file.key), ("",))[0] for file in files)
        unknown = [file for file, was in zip(files, known, strict=True) if was != _version(file)]
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            list(pool.map(answer, unknown))
        for file in files:
            found = json.loads(self._answers.get((question, file.key), ("", "{}"))[1])
            if "answer" in found:
                answers.given[file.key] = found["answer"]
            elif found:
                answers.refused[file.key] = found["refusal"]
        return answers

    def forget_all_but(self, keys: Container[str]) -> None:
        self._answers = {asked: said for asked, said in self._answers.items() if asked[1] in keys}

    def save(self) -> None:
        if not (self._store and self.is_behind):
            return
        rows = [(*asked, *said) for asked, said in sorted(self._answers.items())]
        table = pa.Table.from_pylist(
            [dict(zip(_SCHEMA.names, r, strict=True)) for r in rows], _SCHEMA
        )
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
        self._store.publish(CONTENTS_KEY, sink.getvalue().to_pybytes())
        self._is_changed = False

    def _load(self, stored: bytes) -> None:
        try:
            file = pq.ParquetFile(pa.BufferReader(stored), page_checksum_verification=True)
            self._is_foreign = file.schema_arrow.metadata != _MARK
            columns = [] if self._is_foreign else [c.to_pylist() for c in file.read().columns]
        except (pa.ArrowException, OSError):
            self._is_foreign = not stored.startswith(b"PAR1")  # Else it is ours, cut short.
            return
        for question, key, version, answer in zip(*columns, strict=True):
            self._answers[question, key] = version, (clean := without_secrets(answer))
            self._is_changed |= clean != answer  # Release 0.2 kept a STAC file's signed links.


def _version(file: File) -> str:
    return " ".join(str(each.version) for each in (file, *file.sidecars.values()))
