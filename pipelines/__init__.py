"""Storage and Ray around `fusion`. The names in `__all__` are kept in every later release."""

import typing

import lazy_loader

if typing.TYPE_CHECKING:
    from pipelines.errors import ClusterError, StorageError
    from pipelines.fuse.fusing import fuse_archive
    from pipelines.fuse.scoring import score_archive
    from pipelines.output.runs.summary import RunSummary

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "errors": ["ClusterError", "StorageError"],
        "fuse.fusing": ["fuse_archive"],
        "fuse.scoring": ["score_archive"],
        "output.runs.summary": ["RunSummary"],
    },
)
__all__ = ["ClusterError", "RunSummary", "StorageError", "fuse_archive", "score_archive"]
