"""Rasters that GDAL reads, and what places them on the globe."""
