"""An output belongs to one input: a second would replace its results, and prune the rest."""

from pipelines.archive.listing import Archive
from pipelines.config.jobs import RunConfig
from pipelines.errors import ForeignFileError
from pipelines.output.ledger.ledger import Ledger
from pipelines.spec import ABSENT


def require_same_input(
    config: RunConfig, ledger: Ledger, archive: Archive, last_input: str | None
) -> None:
    """`last_input` is for an output of release 0.1, whose ledger does not name its input."""
    former, url = ledger.facts.get("input") or last_input, archive.store.url
    if former != url and not (config.adopt or _holds_its_sources(config, ledger, archive, former)):
        raise ForeignFileError(
            f"{ledger.store.url} holds the results of {former}, not of {url}: choose another "
            "output, or give --adopt once if the archive has moved"
        )
    ledger.remember("input", url, is_urgent=former not in (None, url))


def _holds_its_sources(
    config: RunConfig, ledger: Ledger, archive: Archive, former: str | None
) -> bool:
    """Whether most rows were made from these very files, as after a move that keeps versions."""
    if former is None:
        return True
    outline, files, rows, covered, same = archive.outline, archive.files, 0, 0, 0
    digests = dict(zip(outline["scene"].to_pylist(), outline["digest"].to_pylist(), strict=True))
    for batch in ledger.batches(["scene", "fingerprint", "sources", "source_versions"]):
        rows += len(batch)
        for name, fingerprint, keys, versions in zip(*batch.to_pydict().values(), strict=True):
            covered += name in digests or config.covers(name)
            if digest := digests.get(name):
                now = [files.get(key, ABSENT).version for key in keys]
                same += versions == now or fingerprint.startswith(digest)
    return not rows or same > covered / 2
