"""The options of the jobs. Each is declared once, for flags and config files alike."""
