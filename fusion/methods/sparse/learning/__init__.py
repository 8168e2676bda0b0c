"""Learning dictionaries, from an archive or from the scene in hand."""
