"""Pairing files by how they are laid out, with no help from the user."""
