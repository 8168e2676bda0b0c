"""Entry points: read arguments, call a pipeline, print the outcome, set the exit code."""
