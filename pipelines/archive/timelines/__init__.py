"""Joining a recorder's clips by time."""
