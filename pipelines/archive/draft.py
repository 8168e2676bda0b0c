"""The outcome of pairing, and the bookkeeping that keeps its promises."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pipelines.words import is_safe

_NAMELESS = "scene"


class Timeline(NamedTuple):
    """The leading clip is the last of a scene's files. The other segments may cover it."""

    starts: tuple[float, ...]
    """Of those segments: seconds after the leading clip's start, by their own sensor's clock."""
    is_latest: bool = False
    """Whether the leading sensor has no later segment, and so may still be writing this one."""
    has_latest_other: bool = False
    """The same, of the last of the other sensor's."""
    is_spare: bool = False
    """As in `SceneSpec`."""


class Origin(NamedTuple):
    """What pairing has learnt of a scene, beside its files."""

    time: float | None = None
    """In seconds since 1970."""
    camera: str | None = None
    """As a pattern names it."""
    timeline: Timeline | None = None
    recording: str | None = None
    """The name that the scenes of a timeline share, with holes for their times."""


@dataclass(frozen=True)
class Pairing:
    """Every key of a listing, in exactly one of three places, each of them sorted.

    Attributes:
        scenes: Scene name -> its keys, in the order of the roles or of the frames.
        unpaired: Image key -> why it is in no scene. Products that cannot serve the task at all
            come first.
        ignored: Keys that are not source images.
        files_per_role: Scene name -> how many of its keys each role has, for the scenes in which
            some role is several band files. Stacks are never among them. A role of a timeline
            may have several segments or none, and a segment may serve several scenes.
        origins: By scene name, where patterns or timelines tell.
    """

    scenes: dict[str, tuple[str, ...]]
    unpaired: dict[str, str]
    ignored: list[str]
    files_per_role: dict[str, tuple[int, ...]] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)
    """Key -> why a file that may well hold sources is not read."""
    origins: dict[str, Origin] = field(default_factory=dict)

    def joined(self, other: "Pairing") -> "Pairing":
        """With what `other` says of files that are in no scene yet. Its reasons come first."""
        if not (other.scenes or other.unpaired or other.ignored):
            return self
        added = {name: keys for name, keys in other.scenes.items() if name not in self.scenes}
        scenes = dict(sorted((self.scenes | added).items()))
        paired = {key for keys in scenes.values() for key in keys}
        reasons = other.unpaired | self.unpaired | other.unpaired
        unpaired = {key: reason for key, reason in reasons.items() if key not in paired}
        counts = {name: count for name, count in other.files_per_role.items() if name in added}
        return replace(
            self,
            scenes=scenes,
            unpaired=unpaired,
            ignored=sorted({*self.ignored, *other.ignored} - paired - unpaired.keys()),
            files_per_role=self.files_per_role | counts,
            origins=self.origins | {n: own for n, own in other.origins.items() if n in added},
        )


class Draft:
    """A pairing in the making. A key that was refused may still join a scene later."""

    def __init__(self) -> None:
        self.paired: set[str] = set()
        self.origins: dict[str, Origin] = {}
        self.scenes: dict[str, tuple[str, ...]] = {}
        self._files_per_role: dict[str, tuple[int, ...]] = {}
        self._reasons: dict[str, str] = {}
        self._leading: set[str] = set()
        self._ignored: set[str] = set()

    def has(self, name: str) -> bool:
        return name in self.scenes

    def add(self, name: str, keys: Sequence[str]) -> bool:
        """Make a scene, and tell whether its name allowed it."""
        name = name or _NAMELESS
        if not is_safe(name):
            self.refuse(keys, f"{name!r} cannot name an output: rename the file")
            return False
        if name in self.scenes:
            self.refuse(keys, f"scene {name!r} is already made from {self.scenes[name][0]}")
            return False
        self.scenes[name] = tuple(keys)
        self.paired.update(keys)
        return True

    def add_roles(self, name: str, files: Sequence[Sequence[str]]) -> bool:
        """Like `add`, with the files given role by role."""
        keys = [key for of_role in files for key in of_role]
        if (added := self.add(name, keys)) and any(len(own) != 1 for own in files):
            self._files_per_role[name or _NAMELESS] = tuple(map(len, files))
        return added

    def refuse(self, keys: Iterable[str], reason: str, *, leads: bool = False) -> None:
        """Note why `keys` are in no scene. The first reason given is the one that is kept."""
        for key in keys:
            self._reasons.setdefault(key, reason)
            if leads:
                self._leading.add(key)

    def ignore(self, key: str) -> None:
        self._ignored.add(key)

    def finish(self) -> Pairing:
        unpaired = sorted(self._reasons.keys() - self.paired - self._ignored)
        unpaired.sort(key=lambda key: key not in self._leading)
        return Pairing(
            scenes={name: self.scenes[name] for name in sorted(self.scenes)},
            unpaired={key: self._reasons[key] for key in unpaired},
            ignored=sorted(self._ignored - self.paired),
            files_per_role=dict(sorted(self._files_per_role.items())),
            origins={name: self.origins[name] for name in self.scenes if name in self.origins},
        )


def rivalry(role: str, rivals: Iterable[str]) -> str:
    """The reason for leaving out a scene in which several files have one role."""
    first, second, *others = sorted(rivals)
    more = f" and {len(others)} more" if others else ""
    return f"more than one candidate for {role} ({first}, {second}{more}): choose with --source"
