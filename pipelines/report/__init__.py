"""`report.html`: one file that tells how the last run went, and shows what it made."""

from pipelines.report.page import write_report

__all__ = ["write_report"]
