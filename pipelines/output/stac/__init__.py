"""The static STAC catalogue of an output's georeferenced results."""
