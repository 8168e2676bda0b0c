"""An output belongs to one input: a second would replace its results, and prune the rest."""

from fusion._support.urls import without_secrets
from pipelines.archive.listing import Archive
from pipelines.config.jobs import RunConfig
from pipelines.errors import ForeignFileError
from pipelines.output.ledger.ledger import Ledger
from pipelines.spec import ABSENT


def require_same_input(
    config: RunConfig, ledger: Ledger, archive: Archive, last_input: str | None
) -> None:
    """`last_input` is for an output of release 0.1, whose ledger does not name its input."""
    recorded, url = ledger.facts.get("input") or last_input, archive.store.url
    former = recorded and without_secrets(recorded)
    if former != url and not (config.adopt or _holds_its_sources(ledger, archive, former)):
        raise ForeignFileError(
            f"{ledger.store.url} holds the results of {former}, not of {url}: choose another "
            "output, or give --adopt once if the archive has moved"
        )
    ledger.remember("input", url, is_urgent=recorded not in (None, url))


def _holds_its_sources(ledger: Ledger, archive: Archive, former: str | None) -> bool:
    """Whether most rows were made from these very files, as after a move that keeps versions."""
    if former is None:
        return True
    outline, files, rows, covered, same = archive.outline, archive.files, 0, 0, 0
    digests = dict(zip(outline["scene"].to_pylist(), outline["digest"].to_pylist(), strict=True))
    for batch in ledger.batches([*archive.selection.COLUMNS, "fingerprint", "source_versions"]):
        rows += len(batch)
        for row in batch.to_pylist():
            covered += row["scene"] in digests or archive.selection.covers(row)
            if digest := digests.get(row["scene"]):
                now = [files.get(key, ABSENT).version for key in row["sources"]]
                same += row["source_versions"] == now or row["fingerprint"].startswith(digest)
    return not rows or same > covered / 2
