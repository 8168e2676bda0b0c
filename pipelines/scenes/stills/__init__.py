"""Fusing photographs and rasters."""

from pipelines.scenes.stills.opening import Stills

__all__ = ["Stills"]
