"""Training AAF on an archive with Ray Train, and searching its loss weights with Ray Tune."""
