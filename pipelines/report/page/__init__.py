"""From facts and pictures to HTML."""
