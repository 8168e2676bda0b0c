"""Sparse representation: patches, solvers, dictionaries, and the methods built on them."""
