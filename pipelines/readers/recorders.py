"""Network video recorders. Their times are read as any path's are; here is what some add."""

from pipelines.readers.interface import Reader


class Recorders(Reader):
    after_time = r"\[[A-Z]\]\[\d+@\d+\]\[\d+\]"  # Dahua says what triggered a recording.
