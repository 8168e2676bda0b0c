"""From the table and the runs' records to facts."""
