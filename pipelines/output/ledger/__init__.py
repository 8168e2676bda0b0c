"""The metric table, which also tells what is done and which files are ours."""
