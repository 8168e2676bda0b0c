"""What is stale, and why: recipes, their fingerprints, and the plan of a run."""
