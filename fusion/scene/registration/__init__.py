"""Finding how one image lies on another, even when different kinds of sensor took them."""
