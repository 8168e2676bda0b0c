"""Finding how one image lies on another, even when different kinds of sensor took them."""

from fusion.scene.registration.finding import Found, find_transform
from fusion.scene.registration.refinement import Kind

__all__ = ["Found", "Kind", "find_transform"]
