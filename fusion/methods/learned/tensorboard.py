"""A training's curves, pictures and settings, as TensorBoard's files."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

from fusion.methods.learned.validation import Validation


def tensorboard_events(
    settings: Mapping[str, Any], losses: Mapping[int, Mapping[str, float]], validation: Validation
) -> dict[str, bytes]:
    """By file name: the losses of some steps, and the validation after the last of them."""
    now = max(losses)
    metrics = {f"validation/{name}": value for name, value in validation.metrics.items()}
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch, filename_suffix=f".{now:09}") as writer:
            # `add_hparams` would put them in a run of their own, apart from the curves.
            experiment, session, _ = hparams(dict(settings), metrics)
            writer.file_writer.add_summary(experiment)
            writer.file_writer.add_summary(session)
            for step, terms in losses.items():
                for name, value in terms.items():
                    writer.add_scalar(f"training/{name}", value, step)
            for name, value in metrics.items():
                writer.add_scalar(name, value, now)
            for number, picture in enumerate(validation.pictures, 1):
                writer.add_image(f"infrared_visible_fused/{number}", picture[None], now)
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
