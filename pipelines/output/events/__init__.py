"""`events.parquet`, with a picture and a clip for each event. All of it follows from the ledger."""
