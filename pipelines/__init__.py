"""Storage and Ray around `fusion`. The names in `__all__` are kept in every later release."""

from pipelines.errors import ClusterError, StorageError
from pipelines.fusing import fuse_archive
from pipelines.scoring import score_archive
from pipelines.summary import RunSummary

__all__ = ["ClusterError", "RunSummary", "StorageError", "fuse_archive", "score_archive"]
