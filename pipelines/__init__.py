"""Storage and Ray around the methods of `fusion`."""
