"""`report.html`: the state of the archive now, what changed since the last run, and any scene."""

from pipelines.report.page.page import write_report

__all__ = ["write_report"]
