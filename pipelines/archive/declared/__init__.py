"""Pairing files as the user declares: by patterns, or by a manifest."""
