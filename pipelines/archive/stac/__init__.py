"""STAC catalogues, item collections and stac-geoparquet files as the input."""
