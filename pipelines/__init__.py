"""Storage and Ray around `fusion`. The names in `__all__` are kept in every later release."""

import typing

from fusion import lazy
from pipelines.errors import ClusterError, StorageError

if typing.TYPE_CHECKING:
    from pipelines.fuse.fusing import fuse_archive
    from pipelines.fuse.scoring import score_archive
    from pipelines.output.summary import RunSummary

__getattr__, __dir__ = lazy.attach(
    __name__,
    {
        "fuse_archive": "pipelines.fuse.fusing",
        "score_archive": "pipelines.fuse.scoring",
        "RunSummary": "pipelines.output.summary",
    },
)
__all__ = ["ClusterError", "RunSummary", "StorageError", "fuse_archive", "score_archive"]
