"""What is normal for the sources of each task."""

from dataclasses import dataclass

from fusion import tasks


@dataclass(frozen=True)
class Expectation:
    tolerance: float
    """The misalignment that passes, in pixels of the scene."""
    may_be_dark: tuple[str, ...] = ()
    """The roles in which nothing but noise is no fault, if it is dark."""
    may_saturate: tuple[str, ...] = ()
    """The roles in which much of a frame may be white, as a sky is."""
    may_be_veiled: bool = False
    """Whether fog, smoke or cloud may hide from the second sensor what the first sees."""
    adds_sharpness: bool = False
    """Whether what the result gains lies in its finest detail, which no overview shows."""
    has_true_bands: bool = True
    """Whether each band is a measurement. In false colour, one may well be constant."""
    covers_one_area: bool = False
    """Whether the sources should have data in the same places. Cameras' views may differ."""
    is_rigid: bool = False
    """Whether the sources are taken from one place at one moment, so that nothing moves apart."""
    has_speckle: bool = False
    """Whether most of a source's detail may be noise, which a good result leaves out."""
    has_daylight: bool = False
    """Whether by day the second source may need next to nothing of the first."""
    is_live: bool = False
    """Whether a source that comes twice is a fault. One map may well be fused with many others."""

    def tolerance_at(self, coarsest_pixel: float) -> float:
        """Less than half a pixel of the coarser source can be neither seen nor measured."""
        return max(self.tolerance, coarsest_pixel / 2)


# Two sensors look from different places, so parallax leaves a few pixels after any registration.
_BETWEEN_SENSORS = 6.0
# One lens has no parallax, and an edge that is doubled by this much is plain to see.
_THROUGH_ONE_LENS = 4.0
# Vendors line bands up to about a pan pixel. Twice that gives every edge a coloured fringe.
_ON_ONE_SATELLITE = 2.0

EXPECTATIONS = {
    tasks.INFRARED_VISIBLE.name: Expectation(
        _BETWEEN_SENSORS,
        may_be_dark=("visible",),
        may_saturate=("visible",),
        may_be_veiled=True,
        has_daylight=True,
        is_live=True,
    ),
    tasks.MULTI_FOCUS.name: Expectation(
        _THROUGH_ONE_LENS, may_saturate=("frame",), adds_sharpness=True
    ),
    tasks.MULTI_EXPOSURE.name: Expectation(
        _THROUGH_ONE_LENS, may_be_dark=("frame",), may_saturate=("frame",)
    ),
    tasks.MEDICAL.name: Expectation(
        _BETWEEN_SENSORS,
        may_saturate=("anatomical", "functional"),
        has_true_bands=False,
    ),
    tasks.PANSHARPEN.name: Expectation(
        _ON_ONE_SATELLITE, adds_sharpness=True, covers_one_area=True, is_rigid=True
    ),
    tasks.SAR_OPTICAL.name: Expectation(
        _BETWEEN_SENSORS, may_be_veiled=True, covers_one_area=True, has_speckle=True
    ),
}
