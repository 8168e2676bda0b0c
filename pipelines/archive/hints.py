"""What to tell a user whose archive has no scenes."""

import re
from collections.abc import Callable, Collection

from fusion.errors import SettingsError
from fusion.tasks import TASKS, Task
from pipelines.archive.channels import proposed_tables
from pipelines.archive.names.vocabulary import RELUCTANCE, ROLE_ALIASES
from pipelines.archive.pairing import Pairing, pair_by_layout
from pipelines.errors import TablesNeededError
from pipelines.formats.kinds import is_clip
from pipelines.storage import File
from pipelines.words import words

_SAID_OF_SENSORS = (
    {word for role in ("infrared", "visible") for word in ROLE_ALIASES[role] if len(word) > 1}
    - RELUCTANCE.keys()
) | {"ch", "channel", "cam"}
_DATED = re.compile(r"(?<!\d)(?:19|20)\d\d-?[01]\d-?[0-3]\d")


def no_scenes(
    keys: Collection[str], pairing: Pairing, task: Task, url: str, file_of: Callable[[str], File]
) -> SettingsError:
    problem = f"found no {task.name} scenes among the {len(keys)} files of {url}"
    if "infrared" in task.roles and (tables := proposed_tables(keys, task.roles, file_of)):
        return TablesNeededError(
            f"{problem}, whose names say only channels. By one segment of each, these are the "
            "cameras. Check them, name them, and give them in a file with --config:",
            *tables,
        )
    if left_out := pairing.unsupported or pairing.unpaired:
        problem += " ({}: {})".format(*next(iter(left_out.items())))
    fitting = [other for other in TASKS.values() if other is not task and _suits(other, keys)]
    if names := [f"--task {other.name}" for other in fitting if other.roles == fitting[0].roles]:
        return SettingsError(f"{problem}; they would pair with {' or '.join(names)}")
    return SettingsError(f"{problem}; describe the layout with --source or --manifest")


def _suits(task: Task, keys: Collection[str]) -> bool:
    """Any numbered files make stacks: also clips, a camera's series, and each TIFF on its own."""
    scenes = pair_by_layout(keys, task.roles).scenes.values()
    if task.is_stack:
        return bool(scenes) and all(len(own) > 1 and _may_be_frame(own[0]) for own in scenes)
    return any(not (task.sharpens and is_clip(own[0])) for own in scenes)


def _may_be_frame(key: str) -> bool:
    is_a_cameras = _DATED.search(key.rpartition("/")[2]) or _SAID_OF_SENSORS & {*words(key)}
    return not (is_a_cameras or is_clip(key))
