"""Bringing a task's sources onto one grid, and surveying them."""
