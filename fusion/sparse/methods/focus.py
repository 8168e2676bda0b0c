"""`sr` for focus stacks: its patches vote, and a decision map copies the pixels."""

from fusion.sparse.method import RuleName, Step, Tolerance
from fusion.sparse.sr import SparseRepresentation


class Focus(SparseRepresentation):
    """The codes of `sr` vote on the frame in focus, whose pixels are copied region by region."""

    class Settings(SparseRepresentation.Settings):
        step: Step = 4
        rule: RuleName = "map"
        tolerance: Tolerance = 0.0  # Faint texture has a vote too.

    tasks = ("multi-focus",)  # Between other sensors, a map cuts the picture into blotches.
