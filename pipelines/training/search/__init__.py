"""A search: which trainings to run, running them on Ray Tune, and what they showed."""
