"""The demo archive."""

import os
import tempfile
from pathlib import Path

import cv2

from jobs.demo_scenes import SCENES, demo_scenes
from jobs.output import say
from pipelines.cluster.nodes import vanishes_with_job
from pipelines.storage import Store


def prepare_demo() -> tuple[str, str]:
    """Its input and its output."""
    if os.access(Path.cwd(), os.W_OK) and not vanishes_with_job(Path.cwd()):
        folder = Path.cwd() / "nightfuse-demo"
    else:
        folder = Path(tempfile.gettempdir()) / f"nightfuse-demo-{os.getuid()}"
    say("No archive was named, so this fuses the demo archive, which is synthetic.")
    _make_demo_archive(folder / "input")
    return str(folder / "input"), str(folder / "output")


def _make_demo_archive(folder: Path) -> None:
    """Write the archive's missing files. Those that are there stay, and so stay current."""
    store = Store.at(folder)
    present = store.list()
    if len(present) >= 2 * SCENES:
        return
    for name, infrared, visible in demo_scenes():
        for role, image in (("infrared", infrared), ("visible", visible[..., ::-1])):
            if (key := f"{role}/{name}.png") not in present:
                store.publish(key, cv2.imencode(".png", image)[1].tobytes())
