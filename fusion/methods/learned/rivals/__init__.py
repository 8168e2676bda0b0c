"""The five networks that the AAF paper compares itself with, a module each.

docs/research/papers.md says where ours depart from their authors'.
"""
