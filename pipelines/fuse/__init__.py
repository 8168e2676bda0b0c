"""The jobs over an archive: fuse it, score another tool's results, or fuse one scene."""
