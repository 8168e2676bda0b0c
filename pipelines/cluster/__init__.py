"""Ray: joining a cluster, checking its nodes, and spreading work over it."""
