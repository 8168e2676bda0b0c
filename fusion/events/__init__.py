"""What is warm and moves in a fixed thermal camera's frames. It names no kinds of object."""

from fusion.events.tracks import Track
from fusion.events.watching import Watch, Watched, context_frames, moments_to_watch, watch

__all__ = ["Track", "Watch", "Watched", "context_frames", "moments_to_watch", "watch"]
