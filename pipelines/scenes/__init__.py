"""From a scene's files to its finished file and scores, for stills and clips alike."""
