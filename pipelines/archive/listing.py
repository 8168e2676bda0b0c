"""Finding the scenes of an archive, from one listing."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import PurePosixPath
from posixpath import dirname
from typing import Self

import pyarrow as pa

from fusion.errors import SettingsError
from pipelines.archive.cameras import CameraPatterns
from pipelines.archive.contents import Contents
from pipelines.archive.declared.own_patterns import pair_cameras
from pipelines.archive.deliveries import Deliveries
from pipelines.archive.exclusion import excluded, without
from pipelines.archive.fixed_cameras import fixed_cameras
from pipelines.archive.hints import no_scenes
from pipelines.archive.layouts.bands import BandRequests
from pipelines.archive.layouts.visits import Footprints
from pipelines.archive.names.images import is_hidden, is_image
from pipelines.archive.pairing import Pairing, pair_by_layout, pair_by_manifest, pair_by_patterns
from pipelines.archive.selection import Selection
from pipelines.archive.stored_names import StoredScenes, with_stored_names
from pipelines.archive.timelines.containers import look_into
from pipelines.archive.timelines.segments import BY_PATHS, Timing
from pipelines.archive.unsupported import why_unread
from pipelines.config.archive import ArchiveConfig
from pipelines.config.jobs import OUTPUT_FOLDERS
from pipelines.config.sources import SourceOptions
from pipelines.digests import sources_digest
from pipelines.errors import StorageError
from pipelines.memory import collector_paused
from pipelines.spec import ABSENT, SceneSpec
from pipelines.storage import DEAD_LINK, PASSED_OVER, REPEATED, File, Store, Stored
from pipelines.storage.packed import PACK_SUFFIXES, pack_of

OUTLINE = pa.schema(dict.fromkeys(("scene", "camera", "sensor", "digest"), pa.string()))
Outlined = tuple[str, str | None, str | None, str]
_WITNESSES = 3


@dataclass(frozen=True)
class Archive:
    store: Store
    options: SourceOptions
    files: Mapping[str, Stored]
    pairing: Pairing
    outline: pa.Table
    """The `OUTLINE` of the pairing's scenes that the selection chose."""
    selection: Selection
    describe: Callable[[str], SceneSpec]
    """From a scene's name. A night's plan asks it of few."""
    own_options: Mapping[str, SourceOptions]
    """By camera or satellite."""
    lacking: Set[str]
    """The scenes for which a manifest names a file that is not there."""
    missing_assets: Set[str] = frozenset()
    """Those outside the input that were asked for in vain."""

    @cached_property
    def scenes(self) -> list[SceneSpec]:
        return list(map(self.describe, self.outline["scene"].to_pylist()))

    def with_scenes(self, scenes: Sequence[SceneSpec]) -> Self:
        describe = {scene.name: scene for scene in scenes}.__getitem__
        return replace(self, outline=_as_table(map(_outlined, scenes)), describe=describe)

    @cached_property
    def paired(self) -> set[str]:
        return {key for keys in self.pairing.scenes.values() for key in keys}

    def has_lost(self, key: str) -> bool:
        """A folder that cannot be reached is listed as a file. What it held is not lost.

        Nor is a member of a tar or zip file that is still there, though damaged or excluded; nor an
        asset elsewhere that tonight's search does not name.
        """
        if key.startswith("/") or "://" in key:
            return key in self.missing_assets
        places = (pack_of(key), *map(str, PurePosixPath(key).parents))
        return not any(place in self.files for place in places)

    @cached_property
    def unread(self) -> dict[str, str]:
        """What is unpaired and no plain image, and why: a folder, a link, a pack, a STAC item."""
        return {
            key: why
            for key, why in self.pairing.unpaired.items()
            if (not is_image(key) or _is_dead(self.files.get(key, DEAD_LINK)))
            and not why.startswith(REPEATED)
        }

    def dead_folder(self, key: str) -> str | None:
        """The link or folder on the way to a file that cannot be followed, if there is one."""
        above = (str(folder) for folder in PurePosixPath(key).parents)
        return next((f for f in above if f in self.unread and _is_dead(self.files.get(f))), None)

    def misses(self, key: str) -> bool:
        """Whether a file is lost, or out of reach."""
        return self.has_lost(key) or bool(self.dead_folder(key))

    def witness(self) -> tuple[tuple[Store, str], ...]:
        """A few files, far apart, by any of which a node can show that it sees the archive."""
        names = self.outline["scene"]
        far_apart = (*names[:: len(names) // _WITNESSES + 1], *names[-1:])
        spread = [self.describe(name.as_py()) for name in far_apart]
        own = [(self.store, pack_of(scene.keys[0])) for scene in spread]
        theirs = [scene.external[:2] for scene in spread if scene.external]
        return tuple((store, key) for store, key in (*own, *theirs) if not store.trouble_with(key))


@collector_paused()
def open_archive(
    config: ArchiveConfig, contents: Contents | None = None, stored: StoredScenes = ()
) -> Archive:
    """`contents` spares it a look into the packs and catalogues that it has seen before."""
    store, options = config.input_store, config.source_options
    task, cameras = options.task, CameraPatterns(config.camera)
    own_options = config.for_each_origin(lambda own: own.source_options)
    for dem in filter(None, (own.dem for own in (options, *own_options.values()))):
        dem.open()  # What is wrong with it is wrong for every scene.
    if store.contains(config.output_store) and not config.stac_file:
        raise SettingsError(
            f"the output {config.output} lies in the input {config.input}, "
            "which is never written to: choose a place outside it"
        )
    for folder in map(config.output_store.locate, OUTPUT_FOLDERS):
        if replace(config.output_store, url=folder).contains(store):
            raise SettingsError(
                f"the input {config.input} lies in {folder}, which is written to: "
                "choose another output"
            )
    if store.url.lower().endswith(PACK_SUFFIXES) and store.filesystem().isfile(store.url):
        raise SettingsError(f"the input {config.input} is one file: give the folder that holds it")
    if not (listing := store.list()):
        raise StorageError(f"the input {store.url} does not exist, or holds no files")
    left_out = {key: listing.pop(key) for key in excluded(listing, config.exclude)}
    deliveries = Deliveries(config, listing, contents := contents or Contents())
    reads_clocks = any(own.clocks.are_read for own in (options, *own_options.values()))
    timing = Timing(
        lambda *scene: own_options.get(cameras.camera_of(*scene) or "", options).clocks,
        partial(look_into, store, listing, contents) if reads_clocks else BY_PATHS.look,
        lambda key: listing.get(key, ABSENT).size,
    )
    bands = BandRequests(options.bands, {name: own.bands for name, own in own_options.items()})
    pairing = deliveries.pair(partial(_pair, config, bands, timing, deliveries.files), bands)

    def file_of(key: str) -> File:
        version, size = deliveries.files.get(key, ABSENT)
        return File(store, key, size, version)

    pairing = without(pairing, set(left_out))
    if not (config.source or config.manifest or config.stac_file):
        pairing = with_stored_names(pairing, stored)
    if task.roles[0] == "infrared" and not config.camera:
        cameras.found = fixed_cameras(pairing.scenes, file_of, contents)
    if left_out and not pairing.scenes:
        raise SettingsError(f"no scene is left by --exclude {' '.join(config.exclude)}")
    if not pairing.scenes:
        raise no_scenes(deliveries.names, pairing, task, store.url, file_of)

    thinned = {dirname(key) for key in left_out if is_image(key)}
    files = {**deliveries.files, **left_out} if left_out else deliveries.files

    def describe(name: str) -> SceneSpec:
        keys, origin = pairing.scenes[name], pairing.origins.get(name)
        camera, taken_at = cameras.identify(name, origin)
        return deliveries.describe(
            name,
            keys,
            pairing.files_per_role.get(name, ()),
            camera,
            taken_at=taken_at,
            timeline=origin.timeline if origin else None,
            is_thinned=dirname(keys[0]) in thinned,
        )

    def outlined(name: str) -> Outlined:
        if name in lacking or not deliveries.is_plain(keys := pairing.scenes[name]):
            return _outlined(describe(name))
        digest = sources_digest(keys, files, pairing.files_per_role.get(name, ()))
        return name, cameras.camera_of(name, pairing.origins.get(name)), None, digest

    is_told = config.manifest or config.stac_file
    told = pairing.scenes.items() if is_told else ()
    lacking = {name for name, keys in told if any(key not in files for key in keys)}
    selection = Selection(config, contents, deliveries.catalogued_footprints)
    names = selection.choose(pairing.scenes, describe)
    outline = _as_table(map(outlined, names))
    if cameras.globs and names and outline["camera"].null_count == len(outline):
        raise SettingsError(
            f"no scene matches --camera {' '.join(config.camera)}; "
            f"scenes have names like {names[0]!r}"
        )
    return Archive(
        store,
        options,
        files,
        pairing,
        outline,
        selection,
        describe,
        own_options,
        lacking,
        deliveries.missing_assets,
    )


def _is_dead(entry: Stored | None) -> bool:
    return entry is not None and (entry.size == PASSED_OVER or entry == DEAD_LINK)


def _outlined(scene: SceneSpec) -> Outlined:
    return scene.name, scene.camera, scene.sensor, scene.digest


def _as_table(scenes: Iterable[Outlined]) -> pa.Table:
    return pa.table(list(zip(*scenes, strict=True)) or [()] * len(OUTLINE), schema=OUTLINE)


def _pair(
    config: ArchiveConfig,
    requests: BandRequests,
    timing: Timing,
    listing: Mapping[str, Stored],
    names: Collection[str],
    footprints: Footprints,
) -> Pairing:
    task, bands = config.source_options.task, requests.usual
    if config.manifest and config.source:
        raise SettingsError("give either --manifest or --source, not both")
    # Tables and logs can hold no name that is not text.
    odd = {k: "its name is not UTF-8" for k in filterfalse(str.isascii, names) if _as_text(k) != k}
    empty = ((key, at) for key, at in listing.items() if at.size <= 0)
    odd |= {  # A dead link with an image's name stays, so that its scene fails.
        key: at.version
        for key, at in empty
        if at.size == PASSED_OVER or (at == DEAD_LINK and not (is_image(key) or is_hidden(key)))
    }
    packed = excluded(names, config.exclude)
    keys = list(filterfalse({*odd, *packed}.__contains__, names))
    by_patterns = partial(
        pair_by_patterns, roles=task.roles, time_tolerance=config.time_tolerance, timing=timing
    )

    def pair_rest(keys: Sequence[str]) -> Pairing:
        if config.manifest:
            manifest, root = config.read_file(config.manifest), config.input_store.url
            return pair_by_manifest(keys, task.roles, manifest, config.manifest, root)
        if config.source:
            return by_patterns(keys, patterns=config.source, bands=bands)
        return pair_by_layout(
            keys,
            task.roles,
            bands=bands,
            time_tolerance=config.time_tolerance,
            sensor_bands=requests.by_sensor,
            footprints=footprints,
            timing=timing,
        )

    cameras = {
        name: partial(by_patterns, patterns=own.source, bands=requests.by_sensor[name], camera=name)
        for name, own in config.cameras.items()
        if own.source
    }
    if cameras and config.manifest:
        raise SettingsError("give either --manifest or the sources of cameras, not both")
    pairing = pair_cameras(keys, cameras, pair_rest)
    unsupported = {key: why for key in pairing.ignored if (why := why_unread(key))}
    return replace(
        pairing,
        unpaired=pairing.unpaired | {_as_text(key): _as_text(why) for key, why in odd.items()},
        ignored=[*(key for key in pairing.ignored if key not in unsupported), *packed],
        unsupported=unsupported | pairing.unsupported,
    )


def _as_text(name: str) -> str:
    return name if name.isascii() else name.encode(errors="replace").decode()
