"""Training a network on an archive with Ray Train, and searching its loss weights with Ray Tune."""
