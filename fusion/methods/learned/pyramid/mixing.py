"""What the network sees of each cell, and what its answers mean."""

from typing import Any, NamedTuple

from fusion._support.curves import between, ramp
from fusion.engine.warmth.bodies import Bodies, find_bodies
from fusion.engine.warmth.cells import Cells, Filters
from fusion.methods.learned.pyramid.tone import Tone

CUES, ANSWERS = 12, 8
OVERLAPS = 1.15, 1.4, 2.0
"""For each band, finest first: 1 shares it out between the sources, and far more sums them."""
IN_GLARE = 1.25
"""The infrared's least weight where the visible is white."""

_LEAST_ENERGY = (0.3 / 255) ** 2
_AROUND = 5  # In cells: what lies beyond is the low-pass, which the network cannot change.


class Mixing(NamedTuple):
    base: Any
    """The result at an eighth of its size."""
    weights: list[tuple[Any, Any]]
    """For each band, finest first: the infrared's and the visible's, in each cell."""


class Mixer:
    """From both sources' cells, on their curves. Answers of 0 give the tone's own picture."""

    def __init__(
        self, infrared: Cells, visible: Cells, tone: Tone, filters: type[Filters] = Filters
    ) -> None:
        self._cells, self.tone = (infrared, visible), tone
        self.bodies: Bodies = find_bodies(infrared, visible, filters)
        self._local = [cells.level - filters.mean(cells.level, _AROUND) for cells in self._cells]
        self._heat = (infrared.level - self.bodies.background).clip(0, None)
        self._glare = tone.whiteness(visible.level)
        room = (1 - filters.mean(visible.level, 3)).clip(0.25, 1)  # So that bodies do not burn out.
        # A wall's faint warmth is no body, and would only bring the infrared's noise with it.
        near_body = ramp(filters.largest(self._heat, 3), 0.03, 0.15)
        self.by_day = room * self.bodies.unseen * between(0.6, 1, self.bodies.blank) * near_body
        """How much of a body's heat daylight's look shows."""
        self._hidden = self.bodies.unseen * ramp(filters.largest(self._heat, 5), 0.15, 0.3)
        self._in_glare = self._glare * between(self._hidden, 1, tone.dazzled)
        by_day = self.by_day + 0.6 * self._glare * self._hidden
        self._wanted = between(1, by_day, tone.daylight)
        shared = ramp(filters.mean(self.bodies.agreement, 3), 0.2, 0.5)
        # By day, an edge that both have is left to the visible, which keeps dark figures dark.
        # So is the sky, where the infrared has only noise.
        sky = ramp(infrared.level, -0.05, -0.12) * ramp(visible.level, 0.7, 0.85)
        self._detail = between(1, self._wanted, between(shared, 1, sky))

    def cues(self) -> list[Any]:
        """Each is about as large as 1."""
        (infrared, visible), tone = self._cells, self.tone
        flat = 0 * self._glare
        return [
            4 * infrared.level,
            4 * visible.level - 2,
            6 * self._heat,
            *(8 * ((cells.energy + _LEAST_ENERGY) ** 0.5) ** 0.5 - 1 for cells in self._cells),
            2 * self.bodies.agreement,
            12 * self._local[1] * self._local[0] / (abs(self._local[0]) + 0.02),
            2 * self._in_glare,
            self._detail,
            flat + 2 * (tone.visible.gain - 1),
            flat + tone.dazzled,
            flat + tone.daylight,
        ]

    def mixing(self, answers: Any) -> Mixing:
        """From a map of each answer, between -1 and 1."""
        (infrared, visible), day = self._cells, self.tone.daylight

        def for_visible(answer: Any) -> Any:
            """By day it is never sharpened, which would make its noise flicker more."""
            return 1 + between(answer, 0.4 * answer.clip(None, 0), day)

        # Darkening the white around something warm is a halo, which only a hidden body is worth.
        relief = self._local[0].clip(-0.02 - 0.2 * self._hidden, None)
        by_day = visible.level + self.by_day * self._heat + self._in_glare * relief
        base = between(self.tone.summed(infrared.level, visible.level), by_day, day)
        change = answers[0] * self._wanted * self._local[0]
        change = change + answers[1] * (1 - day) * self._local[1]
        weights = [
            (own + (own + day * self._in_glare) * answers[n], for_visible(answers[n + 1]))
            # By day, all of the infrared's coarsest band would draw halos along the skyline.
            for n, own in (
                (2, self._detail),
                (4, self._detail),
                (6, between(self._wanted, self._detail, 0.3)),
            )
        ]
        return Mixing(base + change / 2, weights)
