"""All that lives under OUTPUT: ledger, run records, lease, cameras and staged pieces."""
