"""The metrics by name. A new one is a function of a `Scene`, and a line in `METRICS`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType

from fusion.errors import unknown_name
from fusion.metrics.detail import mean_gradient, saturated_spatial_frequency, spatial_frequency
from fusion.metrics.edges import edge_transfer
from fusion.metrics.fidelity import visual_fidelity
from fusion.metrics.levels import (
    correlations_of_differences,
    entropy,
    mutual_information,
    peak_signal_to_noise,
    standard_deviation,
)
from fusion.metrics.scene import Scene
from fusion.metrics.targets import hot_target_retention
from fusion.metrics.tiles import Grey, Mask


@dataclass(frozen=True)
class Metric:
    """One way to score a scene. Its function returns None where the score is undefined."""

    function: Callable[[Scene], float | None]
    summary: str
    _: KW_ONLY
    higher_is_better: bool = True
    pairs_only: bool = False
    """Defined for exactly two sources."""

    def score(self, scene: Scene) -> float | None:
        if scene.is_empty or (self.pairs_only and len(scene.sources) != 2):
            return None
        value = self.function(scene)
        return None if value is None else float(value)


METRICS: Mapping[str, Metric] = MappingProxyType(
    {
        "en": Metric(entropy, "Entropy of the fused image, in bits"),
        "sd": Metric(standard_deviation, "Standard deviation of the fused image"),
        "sf": Metric(spatial_frequency, "Spatial frequency: the RMS step between neighbours"),
        "mg": Metric(mean_gradient, "Mean gradient of the fused image"),
        "psnr": Metric(peak_signal_to_noise, "Mean PSNR against the sources, in dB"),
        "viff": Metric(visual_fidelity, "Visual information fidelity for fusion", pairs_only=True),
        "mi": Metric(mutual_information, "Mutual information summed over the sources, in bits"),
        "q_g": Metric(edge_transfer, "Share of the sources' edges that is kept (Q^AB/F)"),
        "scd": Metric(
            correlations_of_differences, "Sum of the correlations of differences", pairs_only=True
        ),
        "hot_target": Metric(
            hot_target_retention, "Share of hot targets' brightness that is kept", pairs_only=True
        ),
        "sf_uint8": Metric(
            saturated_spatial_frequency, "The faulty 8-bit sf that some published tables use"
        ),
    }
)

DEFAULT_METRICS: tuple[str, ...] = ("en", "sd", "sf", "mg", "psnr", "viff", "mi", "q_g", "scd")


def select_metrics(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Resolve metric names and the words `all`, `default` and `none`, in order of first mention.

    Takes a comma list such as ``"default, hot_target"``, an iterable, or None for the defaults.
    """
    if names is None:
        return DEFAULT_METRICS
    meanings: dict[str, tuple[str, ...]] = {name: (name,) for name in METRICS}
    meanings |= {"all": tuple(METRICS), "default": DEFAULT_METRICS, "none": ()}
    text = names if isinstance(names, str) else ",".join(names)
    selected: list[str] = []
    for word in filter(None, map(str.strip, text.split(","))):
        if word not in meanings:
            raise unknown_name("metric", word, meanings)
        selected += meanings[word]
    return tuple(dict.fromkeys(selected))


def measure(
    sources: Sequence[Grey],
    fused: Grey,
    names: str | Iterable[str] | None = None,
    valid: Mask | None = None,
) -> dict[str, float | None]:
    """Score a fused image against its sources, all (rows, cols) uint8 planes.

    `names` is anything that `select_metrics` takes. Pixels where `valid` is False affect no
    result. A metric is None where it is undefined: no valid pixels, too few for its window, or
    a number of sources that it does not extend to.
    """
    selected = select_metrics(names)
    scene = Scene(sources, fused, valid)
    return {name: METRICS[name].score(scene) for name in selected}
