"""What each run did, and the lease that it holds meanwhile."""
