"""Storage and Ray around `fusion`. The names in `__all__` are kept in every later release."""

from pipelines.errors import ClusterError, StorageError
from pipelines.fuse.fusing import fuse_archive
from pipelines.fuse.scoring import score_archive
from pipelines.output.summary import RunSummary

__all__ = ["ClusterError", "RunSummary", "StorageError", "fuse_archive", "score_archive"]
