"""The pictures of the scenes that the report shows."""
