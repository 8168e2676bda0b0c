"""Match the images that another tool fused to the scenes that they are of."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from fusion.errors import SettingsError
from pipelines.archive.names.images import is_hidden, is_image
from pipelines.words import fold, without_extension

_SCENE = "{scene}"


def match_results(
    scenes: Mapping[str, Sequence[str]], keys: Iterable[str], pattern: str | None = None
) -> tuple[dict[str, str], dict[str, str]]:
    """The key of each scene's image, and why each other image has no scene.

    Without a `pattern` such as `F{scene}.png`, an image is named after its scene or after one of
    its sources, or else has the same numbers in its name. Nothing is matched by sort order.
    """
    images = {key for key in keys if is_image(key) and not is_hidden(key)}
    if pattern:
        if _SCENE not in pattern:
            raise SettingsError(f"--pattern {pattern}: it needs {_SCENE}")
        expected = {scene: pattern.replace(_SCENE, scene) for scene in scenes}
        found = {scene: key for scene, key in expected.items() if key in images}
    else:
        found = {}
        for likeness in (fold, _last_part, _numbers):
            waiting = {scene: sources for scene, sources in scenes.items() if scene not in found}
            found |= _unrivalled(waiting, images - set(found.values()), likeness)
    left_over = sorted(images - set(found.values()))
    return found, dict.fromkeys(left_over, "its name tells no single scene: see --pattern")


def _unrivalled(
    scenes: Mapping[str, Sequence[str]], images: Iterable[str], likeness: Callable[[str], Hashable]
) -> dict[str, str]:
    """The pairs of a scene and an image that are like each other, and like no other."""
    scenes_like = defaultdict(set)
    for scene, sources in scenes.items():
        for name in (scene, *map(without_extension, sources)):
            scenes_like[likeness(name)].add(scene)
    candidates = defaultdict(list)
    for key in images:
        if (look := likeness(without_extension(key))) and len(scenes_like[look]) == 1:
            candidates[min(scenes_like[look])].append(key)
    return {scene: keys[0] for scene, keys in candidates.items() if len(keys) == 1}


def _last_part(name: str) -> str:
    return fold(name.rpartition("/")[2])


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", _last_part(name))))
