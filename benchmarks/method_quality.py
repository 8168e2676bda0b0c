"""The quality of each method with its defaults, on the task that it is for."""

from collections.abc import Sequence

from benchmarks.common import Targets
from benchmarks.scoring import lytro_pairs, mean_scores, show_row, stacks, tno_pairs
from fusion.scene.scene import Scene

ON_INFRARED = ("maximum", "ifevip", "hmsd", "hmsd-gf")
SPARSE_ON_INFRARED = ("sr", "lp-sr", "asr", "gsr", "nnsr", "jsr", "gjsr")
SPARSE_ON_FOCUS = ("sr", "lp-sr", "asr", "gsr", "rsr", "mrsr", "pooled-sr", "focus-sr")


def compare(
    title: str, scenes: list[Scene], methods: Sequence[str], metrics: Sequence[str]
) -> dict[str, float]:
    """Print a table, and give each method's lead over `average` in the first metric."""
    show_row(f"{title}, {len(scenes)} scenes", metrics)
    rows = {}
    for method in ("average", *methods):
        rows[method] = mean_scores(scenes, metrics, method)
        show_row(method, rows[method])
    return {method: row[0] - rows["average"][0] for method, row in rows.items()}


def main() -> None:
    on_lytro = compare("Lytro", lytro_pairs(), SPARSE_ON_FOCUS, ["q_g"])
    metrics = ["q_g", "viff", "hot_target"]
    on_tno = compare("TNO", tno_pairs(), [*ON_INFRARED, *SPARSE_ON_INFRARED], metrics)
    compare("Exposures", stacks("exposure-pairs", "multi-exposure"), ["exposure"], ["q_g"])

    leads = [on_tno[name] for name in SPARSE_ON_INFRARED] + [on_lytro[n] for n in SPARSE_ON_FOCUS]
    targets = Targets()
    targets.at_least("least lead of a sparse method over average in q_g", min(leads), 0.01)
    targets.exit()


if __name__ == "__main__":
    main()
