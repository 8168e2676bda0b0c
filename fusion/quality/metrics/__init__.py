"""Quality metrics of a fused image, on 8-bit grey planes and over valid pixels only."""

from fusion.quality.metrics.catalogue import (
    DEFAULT_METRICS,
    GREY_METRICS,
    METRICS,
    SHARPENING_METRICS,
    Metric,
    measure,
    select_metrics,
)

__all__ = [
    "DEFAULT_METRICS",
    "GREY_METRICS",
    "METRICS",
    "SHARPENING_METRICS",
    "Metric",
    "measure",
    "select_metrics",
]
