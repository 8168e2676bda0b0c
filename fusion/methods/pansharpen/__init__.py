"""Pan-sharpening: giving coarse multispectral bands the detail of a sharp source."""
