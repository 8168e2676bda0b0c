"""Reading a region of one source: masks, clouds, mosaics, palettes, radar, resampling, ranges."""
