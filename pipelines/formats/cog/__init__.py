"""Cloud-optimised GeoTIFFs, made of tiles that workers compress on their own.

GDAL's driver needs the whole image first, and one process. Here GDAL writes only the tags.
"""

from pipelines.formats.cog.joining import join_tiles
from pipelines.formats.cog.layout import Layout, fitting_side
from pipelines.formats.cog.tags import describing_tags
from pipelines.formats.cog.tiles import StoredTile, encode_tile

__all__ = ["Layout", "StoredTile", "describing_tags", "encode_tile", "fitting_side", "join_tiles"]
