"""The demo archive."""

from pathlib import Path

import cv2

from fusion.demo import SCENES, demo_scenes
from pipelines.storage import Store


def make_demo_archive(folder: Path) -> None:
    """Write the archive's missing files. Those that are there stay, and so stay current."""
    store = Store.at(folder)
    present = store.list()
    if len(present) >= 2 * SCENES:
        return
    for name, infrared, visible in demo_scenes():
        for role, image in (("infrared", infrared), ("visible", visible[..., ::-1])):
            if (key := f"{role}/{name}.png") not in present:
                store.publish(key, cv2.imencode(".png", image)[1].tobytes())
