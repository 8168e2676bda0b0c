"""Find stacks: images whose paths are equal but for one frame mark."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter
from string import ascii_lowercase
from typing import NamedTuple

from pipelines.archive.draft import Draft, rivalry
from pipelines.archive.names.vocabulary import RESULTS
from pipelines.archive.stacks.marks import (
    FIRST_LETTER,
    LETTERS,
    NUMBERS,
    Frame,
    Mark,
    folder_mark,
    inner_mark,
    last_mark,
)
from pipelines.archive.stacks.times import joined_by_time, mark_before_time
from pipelines.words import fold, shape_of, unrolled, without_extension, words

_SCALE = attrgetter("mark.scale")


class FrameFolder(NamedTuple):
    """A folder that seems to hold one frame of many scenes, such as `source_1`."""

    path: str
    mark: Mark
    keys: list[str]
    # A bare letter, or a folder further up, may be just a name until another folder matches it.
    is_doubtful: bool


def find_stacks(images: Iterable[str], draft: Draft) -> None:
    """Stack across frame folders where there are any, and otherwise within each folder."""
    folders: dict[str, list[str]] = defaultdict(list)
    for key in images:
        folders[key.rpartition("/")[0]].append(key)

    across: set[str] = set()
    for scene_folder, offered in sorted(_frame_folders(folders).items()):
        siblings = [folder for folder in offered if folder.path in folders]
        stacks = _by_scene(_frames_across(scene_folder, siblings))
        if all(folder.is_doubtful for folder in siblings) and not _any_complete(stacks):
            continue
        for folder in siblings:
            folders.pop(folder.path, None)
        across.update(stacks)
        _settle(stacks, draft)

    lone_files: list[str] = []
    for path in sorted(folders):
        keys = folders.pop(path)
        stacks = _by_time(_frames_within(path, keys, across, draft))
        if not _any_complete(stacks) and _any_complete(timed := _by_time(_timed(path, keys))):
            stacks = timed
        if not _any_complete(stacks):
            lone_files += (key for key in keys if not _is_result(path, _stem(key), across))
        _settle(stacks, draft)

    # A TIFF may hold a whole stack as its pages, which only opening it can tell.
    for key in sorted(lone_files):
        if key.lower().endswith((".tif", ".tiff")):
            draft.add(without_extension(key), [key])


def _frame_folders(folders: dict[str, list[str]]) -> dict[str, list[FrameFolder]]:
    """Group frame folders by the path that they share."""
    siblings = defaultdict(list)
    for path, keys in folders.items():
        parts = path.split("/")
        for depth, part in enumerate(parts):
            if (found := folder_mark(part)) and not _holds_own_stacks(keys):
                subset, mark = found
                shared = _join(*parts[:depth], subset, *parts[depth + 1 :])
                is_doubtful = len(part) == 1 or depth < len(parts) - 1
                siblings[shared].append(FrameFolder(path, mark, keys, is_doubtful))
    return siblings


def _holds_own_stacks(keys: Iterable[str]) -> bool:
    """Whether the files are frames in any folder: `x-A` and `x-B`, or `f1` and `f2`."""
    frames = []
    for key in keys:
        stem = _stem(key)
        if found := last_mark(stem):
            rest, mark = found
            may_name_a_scene = rest != "f" if mark.scale == NUMBERS else stem in ascii_lowercase
            if not may_name_a_scene:
                frames.append(Frame(mark, key, rest))
    return _any_complete(_by_scene(frames))


def _frames_across(scene_folder: str, siblings: Sequence[FrameFolder]) -> Iterator[Frame]:
    # A file may repeat its folder's mark. A number must do so throughout, or it is the scene's.
    all_repeat = all(
        _without_mark(_stem(key), folder.mark) for folder in siblings for key in folder.keys
    )
    for _, mark, keys, _ in siblings:
        for key in keys:
            stem = _stem(key)
            if all_repeat or mark.scale != NUMBERS:
                stem = _without_mark(stem, mark) or stem
            yield Frame(mark, key, _join(scene_folder, stem))


def _without_mark(stem: str, mark: Mark) -> str | None:
    for split in (last_mark, inner_mark):
        if (found := split(stem)) and found[1] == mark:
            return found[0]
    return None


def _frames_within(path: str, keys: list[str], across: set[str], draft: Draft) -> Iterator[Frame]:
    """Read a folder's files by their last mark, or by an inner one that makes stacks."""
    stems = [_stem(key) for key in keys]
    lasts = [last_mark(stem) for stem in stems]
    inner = {
        key: Frame(found[1], key, _join(path, found[0]))
        for key, stem, last in zip(keys, stems, lasts, strict=True)
        if (not last or last[1].scale == NUMBERS) and (found := inner_mark(stem))
    }
    if inner and not _any_complete(_by_scene(inner.values())):
        inner = {}

    prefix = path and f"{path}/"
    stack_stems = {fold(last[0]) for last in lasts if last}
    for key, stem, last in zip(keys, stems, lasts, strict=True):
        if key in inner:
            yield inner[key]
        elif not last:
            draft.refuse([key], "its name ends in no frame number or letter")
        # Results are often named after their stacks, and then look like one stack more.
        elif last[1].scale == NUMBERS and (
            fold(stem) in stack_stems or _is_result(path, stem, across)
        ):
            draft.refuse([key], "it looks like a result or a reference, not a frame")
        else:
            yield Frame(last[1], key, prefix + last[0] if last[0] else path)


def _timed(path: str, keys: list[str]) -> Iterator[Frame]:
    for key in keys:
        if found := mark_before_time(_stem(key)):
            yield Frame(found[1], key, _join(path, found[0]))


def _is_result(path: str, stem: str, across: set[str]) -> bool:
    parent, _, folder = path.rpartition("/")
    if across and fold(_join(parent, stem)) in across:
        return True
    return _says_result(shape_of(folder), shape_of(stem))


@lru_cache(maxsize=4096)
def _says_result(folder: str, stem: str) -> bool:
    return not RESULTS.isdisjoint(words(folder)[-1:] + words(stem))


def _by_scene(frames: Iterable[Frame]) -> dict[str, list[Frame]]:
    stacks = defaultdict(list)
    for frame in frames:
        stacks[fold(frame.scene)].append(frame)
    return stacks


def _by_time(frames: Iterable[Frame]) -> dict[str, list[Frame]]:
    return {own[0].scene: own for own in joined_by_time(_by_scene(frames))}


def _any_complete(stacks: dict[str, list[Frame]]) -> bool:
    return any(map(_sequences, stacks.values()))


def _sequences(frames: list[Frame]) -> list[list[Frame]]:
    """The runs of two or more marks on one scale, each in order."""
    runs = []
    for scale, group in groupby(sorted(frames), key=_SCALE):
        run = list(group)
        if scale == LETTERS:
            run = _unbroken(run)
        elif scale == NUMBERS:
            run = _as_counted(run)
        if run and run[0].mark != run[-1].mark:
            runs.append(run)
    return runs


def _as_counted(numbered: list[Frame]) -> list[Frame]:
    counts = unrolled([frame.mark.place for frame in numbered])
    return [frame for _, frame in sorted(zip(counts, numbered, strict=True))]


def _unbroken(lettered: Iterable[Frame]) -> list[Frame]:
    """Letters count from A up to the first gap, since a stray `F` usually stands for fused."""
    run: list[Frame] = []
    for frame in lettered:
        if frame.mark.place > (run[-1].mark.place + 1 if run else FIRST_LETTER.place):
            break
        run.append(frame)
    return run


def _settle(stacks: dict[str, list[Frame]], draft: Draft) -> None:
    for frames in stacks.values():
        runs = _sequences(frames)
        if not runs:
            reason = "no other frame of its stack was found"
        elif len(runs) > 1:
            reason = "its stack is numbered in two ways: choose with --source"
        elif rivals := _sharing_a_mark(runs[0]):
            reason = rivalry("one frame", rivals)
        else:
            draft.add(runs[0][0].scene, [frame.key for frame in runs[0]])
            if len(runs[0]) == len(frames):
                continue
            reason = "it is outside the numbering of its stack"
        draft.refuse((frame.key for frame in frames), reason)


def _sharing_a_mark(run: list[Frame]) -> tuple[str, str] | None:
    for first, second in pairwise(run):
        if first.mark == second.mark:
            return first.key, second.key
    return None


def _stem(key: str) -> str:
    return key[key.rfind("/") + 1 : key.rfind(".")]


def _join(*parts: str) -> str:
    return "/".join(filter(None, parts))
