"""One figure for an infrared and visible result, by which training judges its models."""

from collections.abc import Mapping
from statistics import geometric_mean

from fusion.quality.metrics import bodies, edges, fidelity, levels
from fusion.quality.metrics.scene import Scene

_BEST = {"q_g": 1, "viff": 1, "scd": 2}
_LEAST_KEPT = 0.01  # A young network loses every body, and must still be told from a worse one.


def validation_score(scene: Scene) -> float | None:
    parts = {
        "q_g": edges.edge_transfer(scene),
        "viff": fidelity.visual_fidelity(scene),
        "scd": levels.correlations_of_differences(scene),
    }
    defined = {name: value for name, value in parts.items() if value is not None}
    if len(defined) < len(parts):
        return None
    return score_of(defined | {"warm_lost": bodies.warm_bodies_lost(scene) or 0})


def score_of(metrics: Mapping[str, float]) -> float:
    """``(q_g * viff * scd / 2)^(1/3) * (1 - warm_lost)``, of those factors that are defined.

    Noise lowers the first three, and a copy of one source halves `scd`. Each is held within
    [0, 1], so contrast beyond the sources' earns nothing more.
    """
    shares = [min(metrics[name] / best, 1) for name, best in _BEST.items() if name in metrics]
    kept = max(1 - metrics.get("warm_lost", 0), _LEAST_KEPT)
    return geometric_mean(shares) * kept if min(shares) > 0 else 0.0
