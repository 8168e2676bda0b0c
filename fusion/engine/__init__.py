"""Running a method over a scene: in tiles, in colour, in 8 bits, and frame by frame."""
