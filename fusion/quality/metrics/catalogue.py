"""The metrics by name. A new one is a function of a `Scene`, and a line in `METRICS`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType

from fusion._support.arrays import Bytes, Mask
from fusion.errors import unknown_name
from fusion.quality.metrics import (
    bodies,
    detail,
    edges,
    features,
    fidelity,
    glare,
    levels,
    overall,
    perception,
    structure,
    targets,
)
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import Grey


@dataclass(frozen=True)
class Metric:
    """One way to score a scene. Its function returns None where the score is undefined."""

    function: Callable[[Scene], float | None] | None
    """None for a metric of spectra, which `fusion.quality.scoring` takes of sharpened scenes."""
    summary: str
    _: KW_ONLY
    higher_is_better: bool = True
    pairs_only: bool = False
    """Defined for exactly two sources."""
    sees_colour: bool = False

    def score(self, scene: Scene) -> float | None:
        if not self.function or scene.is_empty or (self.pairs_only and len(scene.sources) != 2):
            return None
        value = self.function(scene)
        return None if value is None else float(value)


METRICS: Mapping[str, Metric] = MappingProxyType(
    {
        "en": Metric(levels.entropy, "Entropy of the fused image, in bits"),
        "sd": Metric(levels.standard_deviation, "Standard deviation of the fused image"),
        "sf": Metric(detail.spatial_frequency, "Spatial frequency: RMS step between neighbours"),
        "mg": Metric(detail.mean_gradient, "Mean gradient of the fused image"),
        "psnr": Metric(levels.peak_signal_to_noise, "Mean PSNR against the sources, in dB"),
        "viff": Metric(
            fidelity.visual_fidelity, "Visual information fidelity for fusion", pairs_only=True
        ),
        "mi": Metric(levels.mutual_information, "Mutual information with the sources, in bits"),
        "q_g": Metric(edges.edge_transfer, "Share of the sources' edges that is kept (Q^AB/F)"),
        "scd": Metric(
            levels.correlations_of_differences,
            "Sum of the correlations of differences",
            pairs_only=True,
        ),
        "hot_target": Metric(
            targets.hot_target_retention,
            "Share of hot targets' brightness that is kept",
            pairs_only=True,
        ),
        "glare_detail": Metric(
            glare.glare_detail, "Share of the infrared's edges kept in glare", pairs_only=True
        ),
        "warm_lost": Metric(
            bodies.warm_bodies_lost,
            "Share of warm bodies that keep under half of their contrast",
            higher_is_better=False,
            pairs_only=True,
            sees_colour=True,
        ),
        "validation_score": Metric(
            overall.validation_score,
            "What training goes by: q_g, viff and scd together, less lost warm bodies",
            pairs_only=True,
        ),
        "sf_uint8": Metric(
            detail.saturated_spatial_frequency, "The faulty 8-bit sf that some published tables use"
        ),
        "psnr_pooled": Metric(
            levels.pooled_peak_signal_to_noise, "PSNR of the mean error against the sources, in dB"
        ),
        "q_mi": Metric(
            levels.normalised_mutual_information, "Mutual information over the entropies (Hossny)"
        ),
        "n_abf": Metric(
            edges.fusion_artefacts,
            "Artefacts: edges stronger than in any source",
            higher_is_better=False,
        ),
        "ssim": Metric(
            structure.structural_similarity, "Mean structural similarity to the sources"
        ),
        "q_s": Metric(
            structure.piella, "Similarity to the locally busier source (Piella)", pairs_only=True
        ),
        "q_w": Metric(
            structure.piella_weighted, "q_s, weighted toward busy places (Piella)", pairs_only=True
        ),
        "q_e": Metric(
            structure.piella_with_edges, "q_w times the q_w of the edges (Piella)", pairs_only=True
        ),
        "q_y": Metric(
            structure.yang,
            "Similarity to both sources, or to one if they differ (Yang)",
            pairs_only=True,
        ),
        "vifp": Metric(fidelity.pixel_fidelity, "Pixel-domain information fidelity, summed"),
        "q_p": Metric(
            features.phase_congruency, "Match of phase-congruent features (Zhao)", pairs_only=True
        ),
        "q_cb": Metric(
            perception.contrast_preservation, "Share of local contrast that is kept (Chen-Blum)"
        ),
        "q_cv": Metric(
            perception.perceived_error,
            "Perceived error near strong edges (Chen-Varshney)",
            higher_is_better=False,
        ),
        "detail": Metric(None, "Correlation of the finest detail with the pan's"),
        "d_lambda": Metric(
            None, "Spectral distortion against the coarse bands (Khan)", higher_is_better=False
        ),
        "d_s": Metric(
            None, "Change in each band's likeness to the pan (Alparone)", higher_is_better=False
        ),
        "hqnr": Metric(None, "Quality with no reference: (1 - d_lambda) (1 - d_s)"),
        "ergas": Metric(None, "Relative error against the coarse bands", higher_is_better=False),
        "sam": Metric(
            None, "Spectral angle to the coarse bands, in degrees", higher_is_better=False
        ),
    }
)

DEFAULT_METRICS: tuple[str, ...] = ("en", "sd", "sf", "mg", "psnr", "viff", "mi", "q_g", "scd")
SHARPENING_METRICS = ("detail", "d_lambda", "d_s", "hqnr")
GREY_METRICS = tuple(name for name, metric in METRICS.items() if metric.function)
"""Those that every task has, and that `all` stands for."""


def select_metrics(
    names: str | Iterable[str] | None, default: tuple[str, ...] = DEFAULT_METRICS
) -> tuple[str, ...]:
    """Resolve metric names and the words `all`, `default` and `none`, in order of first mention.

    Takes a comma list such as ``"default, hot_target"``, an iterable, or None for the defaults.
    """
    if names is None:
        return default
    meanings: dict[str, tuple[str, ...]] = {name: (name,) for name in METRICS}
    meanings |= {"all": GREY_METRICS, "default": default, "none": ()}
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
    in_colour: Bytes | None = None,
) -> dict[str, float | None]:
    """Score a fused image against its sources, all (rows, cols) uint8 planes.

    `names` is anything that `select_metrics` takes. Pixels where `valid` is False affect no
    result. A metric is None where it is undefined: no valid pixels, too few for its window, or
    a number of sources that it does not extend to. `in_colour` is the fused image as RGB, for a
    metric that `sees_colour`.
    """
    selected = select_metrics(names)
    scene = Scene(sources, fused, valid, in_colour)
    return {name: METRICS[name].score(scene) for name in selected}
