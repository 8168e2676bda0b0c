"""Fusing photographs and rasters."""
