"""Photographs: PNG, JPEG and their kin, with their tags."""
