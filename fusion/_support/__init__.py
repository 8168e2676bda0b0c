"""Helpers that know nothing of fusion."""
