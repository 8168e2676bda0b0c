"""Pictures of a training and of a search, as the bytes of their files."""

import io
import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from fusion.methods.learned.validation import Validation

_PLOTS_PER_ROW = 5


def tensorboard_events(
    losses: Mapping[int, Mapping[str, float]], validation: Validation
) -> dict[str, bytes]:
    """By file name: the losses of some steps, and the validation after the last of them."""
    now = max(losses)
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch, filename_suffix=f".{now:09}") as writer:
            for step, terms in losses.items():
                for name, value in terms.items():
                    writer.add_scalar(f"training/{name}", value, step)
            for name, value in validation.metrics.items():
                writer.add_scalar(f"validation/{name}", value, now)
            for number, picture in enumerate(validation.pictures, 1):
                writer.add_image(f"infrared_visible_fused/{number}", picture[None], now)
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir()}


def plot_scores(trials: Sequence[Mapping[str, Any]], weights: Sequence[str]) -> bytes:
    """A PNG of score against each weight, from the rows of a search's table."""
    from matplotlib.figure import Figure

    rows = math.ceil(len(weights) / _PLOTS_PER_ROW)
    figure = Figure((3 * _PLOTS_PER_ROW, 2.6 * rows + 0.4), layout="constrained")
    panels = list(figure.subplots(rows, _PLOTS_PER_ROW, sharey=True, squeeze=False).flat)
    groups = [
        ("stopped early", "status", "stopped", {"color": "silver"}),
        ("finished", "status", "finished", {"color": "tab:blue"}),
        ("the paper's weights", "origin", "paper", {"color": "tab:red", "marker": "x"}),
    ]
    for name, panel in zip(weights, panels, strict=False):
        for label, column, value, style in groups:
            chosen = [row for row in trials if row[column] == value]
            points = ([row[key] for row in chosen] for key in (name, "score"))
            panel.scatter(*points, label=label, **style)
        panel.set_xlabel(name)
    for panel in panels[len(weights) :]:
        panel.remove()
    figure.supylabel("validation score")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
