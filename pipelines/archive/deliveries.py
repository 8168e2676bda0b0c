"""An archive as products are delivered: packed, with sidecars, behind VRTs or in a catalogue."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from pipelines.archive.contents import Contents
from pipelines.archive.describing import describe_scene, with_companions
from pipelines.archive.exclusion import excluded
from pipelines.archive.layouts.bands import BandRequests
from pipelines.archive.layouts.visits import Footprints
from pipelines.archive.names.images import is_hidden
from pipelines.archive.packs import Packs
from pipelines.archive.pairing import Pairing
from pipelines.archive.stac.scenes import Catalogue
from pipelines.archive.whole_scenes import whole_scenes
from pipelines.config.archive import ArchiveConfig
from pipelines.config.sources import SourceOptions
from pipelines.formats import open_picture
from pipelines.formats.picture import HEADER_ONLY, Description
from pipelines.formats.raster.footprints import footprint_of
from pipelines.formats.raster.pointers import is_pointer, read_pointer
from pipelines.formats.raster.sidecars import is_sidecar
from pipelines.readers import product_for, sensor_of
from pipelines.spec import ABSENT, Part, SceneSpec
from pipelines.storage import File, Stored
from pipelines.storage.packed import PACK_SUFFIXES

Pair = Callable[[Collection[str], Footprints], Pairing]

_PLAIN_ENDINGS = (".png", ".jpg", ".tif", ".JPG", ".TIF", ".mp4")
_STAC_ROOTS = ("catalog.json", "collection.json")
_ITEMS = ("item.json", "items.json")


class Deliveries:
    def __init__(
        self, config: ArchiveConfig, listing: Mapping[str, Stored], contents: Contents
    ) -> None:
        self._config, self._options, self._store = config, config.source_options, config.input_store
        self._own_options = config.for_each_origin(lambda own: own.source_options)
        self._listing, self._contents, self.files = listing, contents, listing
        others = [
            key for key in listing if not key.endswith(_PLAIN_ENDINGS) and _is_plain_name(key)
        ]
        packs = [key for key in others if key.lower().endswith(PACK_SUFFIXES)]
        self._packs = Packs(map(self._file, [] if config.stac_file else packs), contents)
        if self._packs.files:
            self.files = {**listing, **self._packs.files}
        others += self._packs.files
        self._folders_with_sidecars = {_folder(key) for key in others if is_sidecar(key)}
        self._pointers = contents.ask(
            named_files, map(self._file, filter(is_pointer, others))
        ).given
        roots = [key for key in others if _is_stac_root(key)]
        self._catalogue = Catalogue(
            self._store,
            [config.stac_file] if config.stac_file else roots,
            lambda key: self._file(key) if key in self.files else None,
            contents,
            downloaded=[] if config.stac_file else list(filter(_may_be_item, others)),
        )
        self._are_catalogued: set[str] = set()
        self.catalogued_footprints = self._catalogue.footprints
        self.missing_assets = self._catalogue.elsewhere.missing
        if assets := self._catalogue.elsewhere.files:
            self.files = {**self.files, **assets}
        contents.forget_all_but(self.files)

    @property
    def names(self) -> Collection[str]:
        """Of all files, as if they were unpacked."""
        return {*self._listing, *self._packs.keys}

    def pair(self, by_names: Pair, bands: BandRequests) -> Pairing:
        """By names first. A catalogue in the folder then pairs what is left."""
        config, roles = self._config, self._options.task.roles
        named = Pairing({}, {}, []) if config.stac_file else self._pair_names(by_names)
        refused = self._packs.refused
        unwanted = excluded(refused, config.exclude)
        named = named.joined(Pairing({}, {k: refused[k] for k in refused if k not in unwanted}, []))
        if roles[0] == "infrared" and not (config.manifest or config.source):
            named = named.joined(whole_scenes(named, self._file, self._contents))
        if self._catalogue.is_empty or config.manifest or config.source or len(roles) == 1:
            return named
        taken = set(chain.from_iterable(named.scenes.values()))
        catalogued = self._catalogue.pair(roles, bands.checked(roles), config.time_tolerance, taken)
        self._are_catalogued = set(chain.from_iterable(catalogued.scenes.values()))
        return named.joined(catalogued)

    def is_plain(self, keys: Sequence[str]) -> bool:
        """Whether nothing but these files is read for their scene, or tells of it."""
        folders, named, listed = (
            self._folders_with_sidecars,
            self._pointers,
            self._catalogue.sensors,
        )
        if any(map(sensor_of, keys)):
            return False
        if not (folders or named or listed):
            return True
        return not any(_folder(key) in folders or key in named or key in listed for key in keys)

    def describe(
        self, name: str, keys: Sequence[str], counts: Sequence[int], camera: str | None, **more: Any
    ) -> SceneSpec:
        """With the options of its camera or satellite. `more` is for `describe_scene`."""
        own, sensor = self._own_options, self._catalogue.sensors.get(keys[-1])
        sensor = sensor or sensor_of(keys[-1])
        options = own.get(camera or "") or own.get(sensor or "") or self._options
        if camera and counts and not (self._config.source or self._config.manifest):
            # A camera's scenes share a survey, so none may have a band that another could lack.
            role = options.task.roles[-1]
            needed = () if role in options.bands else product_for(sensor).needs.get(role, ())
            if 0 < len(needed) < counts[-1]:
                keys, counts = keys[: len(needed) - counts[-1]], (*counts[:-1], len(needed))
        return describe_scene(
            name,
            keys,
            counts,
            options,
            self.files.get,
            root=self._store.url,
            catalogued={key: self._description(key, options) for key in keys},
            named=self._pointers,
            camera=camera,
            sensor=sensor,
            is_plain=self.is_plain(keys),
            **more,
        )

    def _pair_names(self, by_names: Pair) -> Pairing:
        """A VRT that pairs stands for the files that it names."""
        packs, listing = self._packs, self._listing

        def pair_without(left_out: Collection[str]) -> Pairing:
            names: Collection[str] = listing.keys()
            if left_out or packs.keys:
                unpacked = (name for name, key in packs.keys.items() if key not in left_out)
                names = dict.fromkeys(chain((k for k in listing if k not in left_out), unpacked))
            pairing = packs.in_place(by_names(names, self._footprints), listing)
            return pairing.joined(Pairing({}, {}, sorted(left_out))) if left_out else pairing

        pointers = self._pointers
        if not pointers or self._config.manifest or self._config.source:
            return pair_without(())
        used = set(pointers)
        for _ in range(2):
            idle = pointers.keys() - used
            pairing = pair_without({*idle, *(key for each in used for key in pointers[each])})
            if used <= (paired := set(chain.from_iterable(pairing.scenes.values()))):
                break
            used &= paired
        return pairing

    def _footprints(self, names: Sequence[str]) -> Mapping[str, Any]:
        from shapely import from_wkt

        keys = {name: name if name in self._listing else self._packs.keys[name] for name in names}
        files = map(self._placed_file, set(keys.values()))
        found = self._contents.ask(footprint, files).given
        return {name: from_wkt(found.get(key)) for name, key in keys.items()}

    def _description(self, key: str, options: SourceOptions) -> Description | None:
        said = self._catalogue.descriptions.get(key)
        if not said or (options.units == "stored" and key not in self._are_catalogued):
            return None
        return said._replace(cloud_mask=None) if options.clouds == "ignore" else said

    def _placed_file(self, key: str) -> File:
        """With the files without which it may lie elsewhere, or have no pixels."""
        options = replace(self._options, units="stored", clouds="ignore")
        part = with_companions(Part(key), options, self.files.get, self._pointers.get(key, ()))
        sidecars = {kind: self._file(each) for kind, each in part.companions.items()}
        return self._file(key)._replace(sidecars=sidecars)

    def _file(self, key: str) -> File:
        version, size = self.files.get(key, ABSENT)
        return File(self._store, key, size, version)


def named_files(pointer: File) -> list[str]:
    root = f"{pointer.store.url}/"
    return [
        at.removeprefix(root) for at in read_pointer(pointer).named.values() if at.startswith(root)
    ]


def footprint(image: File) -> str | None:
    picture = open_picture(image, HEADER_ONLY)
    outline = footprint_of(picture.place, picture.pages[0].shape)
    return outline and outline.wkt


def _is_stac_root(key: str) -> bool:
    return key in _STAC_ROOTS or key.endswith("_stac.json")


def _may_be_item(key: str) -> bool:
    """As a download or a search leaves it: under a product's name, or under the usual one."""
    name = key.rpartition("/")[2]
    return name.endswith(".json") and (name in _ITEMS or bool(sensor_of(name)))


def _is_plain_name(key: str) -> bool:
    return not is_hidden(key) and key.encode(errors="replace").decode() == key


def _folder(key: str) -> str:
    return key[: key.rfind("/") + 1]
