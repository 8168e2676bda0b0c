"""The built-in methods, and their bundled models."""
