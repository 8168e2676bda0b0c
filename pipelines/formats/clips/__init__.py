"""Clips to frames, and frames to an MP4. FFmpeg does the work, and knows a format by content."""

from pipelines.formats.clips.clip import Clip

__all__ = ["Clip"]
