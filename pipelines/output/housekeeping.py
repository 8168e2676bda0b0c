"""Finding what an output holds in vain: results without sources, and what dead runs left."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from pipelines.archive.listing import OUTPUT_FOLDERS, Archive
from pipelines.output.claims import is_claims
from pipelines.output.ledger import Ledger
from pipelines.output.summary import Orphan
from pipelines.storage import is_partial

STAGING = "staging"
_STAGED = re.compile(rf"{STAGING}/[0-9a-f]{{16}}(-[0-9a-f]{{16,}})+/[^/]+")


def orphans(
    ledger: Ledger, archive: Archive, is_covered: Callable[[str], bool]
) -> Iterator[Orphan]:
    """Results of scenes that the archive has lost a source of.

    A scene that merely does not pair under today's options has lost nothing. But a segment that
    was passed through alone has made way, once its partner has come.
    """
    lacking = archive.lacking
    for batch in ledger.batches(["scene", "label", "sources", "files_per_role"]):
        for position, scene in enumerate(batch["scene"].to_pylist()):
            if (scene not in archive.pairing.scenes or scene in lacking) and is_covered(scene):
                sources = batch["sources"][position].as_py()
                was_alone = batch["files_per_role"][position].as_py() == [1, 0]
                if any(map(archive.has_lost, sources)) or (
                    was_alone and sources[0] in archive.paired
                ):
                    yield Orphan(scene, batch["label"][position].as_py())


def leftovers(outputs: Iterable[str], keep_staged: Collection[str] | None) -> list[str]:
    """Half-written files, claims, and staged pieces outside the folders to keep. None keeps all.

    Only names that a run gives count: users keep files of their own in an output too.
    """
    return [
        key
        for key in outputs
        if is_claims(key)
        or (is_partial(key) and ("/" not in key or key.partition("/")[0] in OUTPUT_FOLDERS))
        or (
            keep_staged is not None
            and _STAGED.fullmatch(key)
            and key.rpartition("/")[0] not in keep_staged
        )
    ]
