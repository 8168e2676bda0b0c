"""From STAC items to scenes: roles come from the names of the assets' bands."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence

from pipelines.archive.contents import Contents
from pipelines.archive.draft import Draft
from pipelines.archive.layouts.bands import BandRequests, Choice, choose_bands
from pipelines.archive.layouts.bandsets import choose_for_role, in_product
from pipelines.archive.layouts.visits import MOST_DAYS_APART, Visit, by_place, within
from pipelines.archive.names.vocabulary import ROLE_ALIASES
from pipelines.archive.pairing import Pairing
from pipelines.archive.stac.assets import OUTSIDE, AssetsElsewhere
from pipelines.archive.stac.items import Asset, Item, Json, items_and_links
from pipelines.formats.picture import Band, Description, named_band
from pipelines.readers import code_of, product_for, reader_for, readers, sensor_of
from pipelines.readers.bands import POLARISATIONS, band_name, band_of, finest
from pipelines.readers.interface import RGB, Product
from pipelines.storage import File, Store
from pipelines.times import nearest_pairs, parse_time

_ONE_OF = {"pan": ("pan",), "infrared": ("lwir11", "lwir", "lwir12", "nir", "nir08")}
_IN_COLOUR = ("multispectral", "visible", "optical")
_IDLE_ENDING = re.compile("|".join(f"{r.stac_suffix}$" for r in readers().values()))
_SAME_MOMENT_SECONDS = 5


class Catalogue:
    """The items that some files hold or lead to, as far as those files lie in the input."""

    def __init__(
        self,
        store: Store,
        roots: Collection[str],
        file_at: Callable[[str], File | None],
        contents: Contents,
        downloaded: Collection[str] = (),
    ) -> None:
        """`downloaded` are files that may hold the items of downloads. Nothing is asked of them."""
        self.descriptions: dict[str, Description] = {}
        self.sensors: dict[str, str | None] = {}
        self.footprints: dict[str, str] = {}
        """All three by the keys of assets."""
        self._items: dict[str, tuple[str, Item]] = {}
        """By id, each with the file that it was read from."""
        self._refused: dict[str, str] = {}
        waiting, seen = sorted(roots), set(roots)
        while waiting:
            files = {key: file_at(key) for key in waiting}
            self._refused |= {key: "it does not exist" for key, file in files.items() if not file}
            waiting = []
            read, refused = contents.ask(items_and_links, filter(None, files.values()))
            self._refused |= refused
            for key, found in read.items():
                for item in found["items"]:
                    self._add(key, item)
                self._refused |= {f"{key}#{name}": reason for name, reason in found["faults"]}
                for link, is_inside in found["links"]:
                    if not is_inside:
                        self._refused[link] = f"{key} links to it, but it {OUTSIDE}"
                    elif link not in seen:
                        seen.add(link)
                        waiting.append(link)
        self.elsewhere = elsewhere = AssetsElsewhere(
            store,
            (
                (file, asset)
                for file, item in self._items.values()
                for asset in item["assets"]
                if not (asset["is_inside"] and file_at(asset["key"]))
            ),
        )
        self._is_there: Callable[[str], bool] = lambda key: (
            key in elsewhere.files or file_at(key) is not None
        )
        maybe = filter(None, map(file_at, sorted(set(downloaded) - seen)))
        for key, found in contents.ask(items_and_links, maybe).given.items():
            for item in found["items"]:
                self._describe(_beside(key, item))
        for _, item in self._items.values():
            self._describe(item)

    @property
    def is_empty(self) -> bool:
        return not (self._items or self._refused)

    def pair(
        self,
        roles: Sequence[str],
        bands: BandRequests,
        tolerance: float | None,
        taken: Container[str],
    ) -> Pairing:
        """An item with both roles is a scene. The others pair by footprint, and then by time."""
        draft, lone = Draft(), defaultdict(list)
        usual = MOST_DAYS_APART * 86_400 if "sar" in roles else _SAME_MOMENT_SECONDS
        seconds = usual if tolerance is None else tolerance
        alone = f"no item for the other role is of its place, and {within(seconds)} of it"
        for key, reason in self._refused.items():
            draft.refuse([key], reason, leads=True)
        for name, (file, item) in sorted(self._items.items()):
            choices = {r: choice for r in roles if (choice := self._choose(r, item, bands))}
            keys = [key for choice in choices.values() for key in choice.keys]
            faults = (self._fault(choice, item) for choice in choices.values())
            if any(key in taken for key in keys):
                continue
            if fault := next(filter(None, faults), None):
                draft.refuse([f"{file}#{name}"], fault, leads=OUTSIDE in fault)
            elif len(choices) == len(roles):
                draft.add_roles(name, [choice.keys for choice in choices.values()])
            elif choices and item["taken_at"] and item["footprint"]:
                [(role, choice)] = choices.items()
                lone[role].append(_visit(item, (name, choice.keys)))
                draft.refuse(choice.keys, alone)
            else:
                missing = " or ".join(role for role in roles if role not in choices)
                draft.refuse([f"{file}#{name}"], f"no band of its assets is named as {missing}")
        for place in by_place(lone[roles[0]], lone[roles[-1]]):
            first, second = ({visit.time: visit for visit in side} for side in place)
            for one, other in nearest_pairs(first, second, seconds):
                (_, keys), (name, last) = first[one].product, second[other].product
                slices = [own for _, own in first[one].slices if len(own) == len(keys)]
                more = [key for own in slices if "sar" in roles for key in own]
                draft.add_roles(name, [[*keys, *more], last])
        return draft.finish()

    def _add(self, file: str, item: Item) -> None:
        name = _IDLE_ENDING.sub("", item["id"])
        _, known = self._items.setdefault(name, (file, item))
        if known is not item and known["taken_at"] == item["taken_at"]:
            has = {asset["name"]: asset["key"] for asset in known["assets"]}
            if all(has.get(a["name"], a["key"]) == a["key"] for a in item["assets"]):
                known["assets"] += [asset for asset in item["assets"] if asset["name"] not in has]
                return
        if known is not item:
            self._refused[f"{file}#{name}"] = f"another item, in {self._items[name][0]}, has its id"

    def _describe(self, item: Item) -> None:
        assets = [asset for asset in item["assets"] if self._has(asset)]
        codes = ((a["key"], code_of(a["name"]) or code_of(a["key"])) for a in assets)
        cloud_mask = next(((key, code) for key, code in codes if code), None)
        sensor, time = _sensor(item), parse_time(item["taken_at"]) if item["taken_at"] else None
        reader, product, said = reader_for(sensor), product_for(sensor), item["properties"]
        sky = said.get("eo:cloud_cover"), said.get("view:sun_elevation")
        for asset in assets:
            named = (_band(band, asset, product) for band in asset["bands"])
            bands = tuple(reader.amend(band, asset["key"], said) for band in named)
            nodata = asset["bands"][0].get("nodata")
            self.descriptions[asset["key"]] = Description(bands, nodata, time, cloud_mask, *sky)
            self.sensors[asset["key"]] = sensor
            if item["footprint"]:
                self.footprints[asset["key"]] = item["footprint"]

    def _has(self, asset: Asset) -> bool:
        return self._is_there(asset["key"])

    def _choose(self, role: str, item: Item, bands: BandRequests) -> Choice | None:
        sensor, files, stacks = _sensor(item), defaultdict(list), []
        product = info.product if (info := in_product(item["id"])) else product_for(sensor)
        for asset in sorted(item["assets"], key=lambda asset: not self._has(asset)):
            if code_of(asset["name"]) or code_of(asset["key"]):
                continue
            if len(asset["bands"]) > 1 or (product.is_one_file and not asset["bands"][0]):
                stacks.append(asset)
            else:
                for name in {*_names(asset), _band(asset["bands"][0], asset, product).name or ""}:
                    files[name].append(asset["key"])
        best = {
            name: finest([*filter(self._is_there, keys)] or keys)[:1]
            for name, keys in files.items()
        }
        request = bands.of(sensor)
        choices = [choose_for_role(role, product, best, request) if product.sensor else None]
        if product.has_thermal and role not in request:
            best = {name: keys for name, keys in best.items() if not name.startswith("nir")}
        choices += _by_common_names(role, request.get(role), best, stacks)
        found = [choice for choice in choices if choice and (choice.keys or choice.fault)]
        return next((choice for choice in found if not choice.fault), found[0] if found else None)

    def _fault(self, choice: Choice, item: Item) -> str | None:
        for asset in item["assets"]:
            if asset["key"] in choice.keys and not self._has(asset):
                why = self.elsewhere.why_unread(asset)
                return f"its asset {asset['name']}, {asset['key']}, {why}"
        return choice.fault


def _by_common_names(
    role: str, asked: Sequence[str] | None, files: dict[str, list[str]], stacks: list[Asset]
) -> Iterator[Choice]:
    """The ways to fill a role, the best first."""
    usual = {"sar": [band for band in POLARISATIONS if band in files]}
    usual |= {
        role: [band for band in bands if band in files][:1] for role, bands in _ONE_OF.items()
    }
    wanted = asked or usual.get(role, RGB if role in _IN_COLOUR else ())
    if not files.keys().isdisjoint(wanted):
        yield choose_bands(role, wanted, files)
    for stack in stacks:
        is_radar = stack["bands"][0].get("name", "").upper() in POLARISATIONS
        if role in (("sar",) if is_radar else _IN_COLOUR):
            yield Choice((stack["key"],))
    for word in sorted(ROLE_ALIASES.get(role, set()) & files.keys()):
        yield Choice(tuple(files[word]))


def _names(asset: Asset) -> set[str]:
    [band] = asset["bands"]
    said = [name for name in (band.get("common_name"), band.get("name"), asset["name"]) if name]
    return {band_of(name) or band_name(name) for name in said} | {band_of(asset["key"]) or ""}


def _band(said: Json, asset: Asset, product: Product) -> Band:
    """Under its product's own name. Else, in a file of several, the common name serves best."""
    common, own = said.get("common_name"), said.get("name")
    is_alone = len(asset["bands"]) == 1
    names = (band_of(asset["key"]), own, asset["name"], common) if is_alone else (own, common)
    known = (product.band(band_of(name) or name) for name in names if name)
    unknown = named_band(common or own or (asset["name"] if is_alone else ""))._replace(
        name=(own or common) if is_alone else (common or own),
        wavelength=said.get("center_wavelength"),
    )
    return next(filter(None, known), unknown)._replace(
        scale=said.get("scale", 1.0), offset=said.get("offset", 0.0), unit=said.get("unit")
    )


def _beside(file: str, item: Item) -> Item:
    """A download leaves the links of an item as they were, and its files in a folder of its own."""
    folder = file[: file.rfind("/") + 1]
    if not f"/{folder}".endswith(f"/{item['id']}/") and not file.endswith(f"{item['id']}.json"):
        return item
    for asset in (asset for asset in item["assets"] if not asset["is_inside"]):
        name = asset["key"].partition("?")[0].rpartition("/")[2]
        asset["key"], asset["is_inside"] = folder + name, True
    return item


def _sensor(item: Item) -> str | None:
    named = map(sensor_of, (item["id"], *(asset["key"] for asset in item["assets"])))
    platform = _IDLE_ENDING.sub("", str(item["platform"] or "").lower().replace("_", "-"))
    return next(filter(None, named), platform or None)


def _visit(item: Item, product: tuple[str, tuple[str, ...]]) -> Visit:
    from shapely import from_wkt

    return Visit(parse_time(str(item["taken_at"])), from_wkt(item["footprint"]), product)
