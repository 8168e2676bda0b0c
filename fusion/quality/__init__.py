"""Judging a result: metrics, and the checks that raise doubts."""
