"""What a STAC file says of its items, in STAC 0.7 to 1.1. No link is followed here."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.documents import read_document
from pipelines.formats.kinds import BY_SUFFIX, suffix_of
from pipelines.formats.raster.pointers import resolved
from pipelines.readers import readers
from pipelines.storage import File

MAX_STAC_BYTES = 256 * 2**20
_NOT_DATA = {"thumbnail", "overview", "visual"}
_BAND_FIELDS: dict[str, type] = dict.fromkeys(("name", "common_name", "unit"), str)
_BAND_FIELDS |= dict.fromkeys(("scale", "offset", "nodata", "center_wavelength"), float)
_PROPERTIES = ("eo:cloud_cover", "view:sun_elevation")
_ANY_TIME = {"datetime": "2000-01-01T00:00:00Z"}  # pystac takes no item without one.

Json = dict[str, Any]


class Asset(TypedDict):
    name: str
    key: str
    """In the input, or else a location outside it."""
    is_inside: bool
    href: str
    bands: list[Json]


class Item(TypedDict):
    id: str
    taken_at: str | None
    platform: str | None
    footprint: str | None
    """As WKT."""
    assets: list[Asset]
    properties: Json
    """The few that are used."""


def items_and_links(file: File) -> dict[str, list[Any]]:
    """Its `items`; its `links` to files that hold more, each as a key and whether inside; and its
    `faults`: the items that cannot be read, each as an id and a reason.
    """
    with blaming(str(file)):
        data = read_document(file, MAX_STAC_BYTES)
        document = {"features": list(_rows(data))} if data[:4] == b"PAR1" else json.loads(data)
        if not (isinstance(document, dict) and {"features", "assets", "links"} & document.keys()):
            raise InputError("it is no STAC catalogue, item collection or item")
        is_item = document.get("type") == "Feature"
        links = (link for link in document.get("links", ()) if link["rel"] in ("child", "item"))
        items, faults = [], []
        for number, feature in enumerate([document] if is_item else document.get("features", ())):
            name = feature.get("id", number) if isinstance(feature, dict) else number
            try:
                with blaming("it is no valid STAC item"):
                    items.append(_item(feature, file))
            except InputError as error:
                faults.append((str(name), str(error)))
        places = [_place(link["href"], document, file) for link in links]
        return {"items": items, "faults": faults, "links": places}


def _rows(data: bytes) -> Iterator[Json]:
    """In stac-geoparquet, properties are columns, and an item has nulls for what it lacks."""
    import shapely

    for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(1024):
        for row in map(_as_json, batch.to_pylist()):
            shape = shapely.from_wkb(row.get("geometry"))
            yield row | {"properties": row, "geometry": shape and shape.__geo_interface__}


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value.isoformat() if isinstance(value, datetime) else value


def _item(feature: Json, file: File) -> Item:
    import pystac  # Both are slow to import.
    from shapely.geometry import shape

    if not {"id", "assets"} <= feature.keys():
        raise InputError("it lacks an id, or assets")
    said = feature.get("properties") or {}
    time = said.get("datetime") or said.get("start_datetime")
    wanted = [name for reader in readers().values() for name in reader.stac_properties]
    feature = {"type": "Feature", "stac_version": "1.0.0"} | feature
    feature["properties"] = said | _ANY_TIME
    is_old = feature["stac_version"].startswith("0.")
    item, assets = pystac.Item.from_dict(feature, migrate=is_old, preserve_dict=False), []
    for name, asset in item.assets.items():
        suffix, media_type = suffix_of(asset.href.partition("?")[0]), asset.media_type or ""
        is_data = _NOT_DATA.isdisjoint([name, *(asset.roles or ())])
        if "\0" in asset.href:
            raise InputError(f"the link of its asset {name} holds a null character")
        if is_data and (suffix in BY_SUFFIX or "tiff" in media_type):
            key, is_inside = _place(asset.href, feature, file)
            href, bands = asset.href.partition("?")[0], _bands(asset.extra_fields)
            href = href if "://" in href else asset.href
            assets.append(Asset(name=name, key=key, is_inside=is_inside, href=href, bands=bands))
    return Item(
        id=str(item.id),
        taken_at=pystac.utils.str_to_datetime(time).isoformat() if time else None,
        platform=item.common_metadata.platform,
        footprint=shape(item.geometry).buffer(0).wkt if item.geometry else None,
        assets=assets,
        properties={name: said[name] for name in wanted if said.get(name) is not None}
        | {name: float(said[name]) for name in _PROPERTIES if said.get(name) is not None},
    )


def _bands(asset: Json) -> list[Json]:
    """STAC 1.0 has a list for each extension. 1.1 has one, and lets bands share fields."""
    lists = [[{"name": name} for name in asset.get("sar:polarizations", ())]]
    lists += [asset.get(name) or [] for name in ("eo:bands", "raster:bands", "bands")]
    bands = []
    for number in range(max(1, *map(len, lists))):
        said = (asset, *(each[number] for each in lists if number < len(each)))
        fields = {key.rpartition(":")[2]: value for part in said for key, value in part.items()}
        known = (key for key in _BAND_FIELDS if fields.get(key) is not None)
        bands.append({key: _BAND_FIELDS[key](fields[key]) for key in known})
    return bands


def _place(href: str, owner: Json, file: File) -> tuple[str, bool]:
    """A document may be a copy. What lay beside its `self` link is then sought beside it."""
    location, root = resolved(href, str(file)), f"{file.store.url}/"
    for link in () if location.startswith(root) else owner.get("links", ()):
        with suppress(KeyError):
            home = resolved(link["href"], str(file)).rpartition("/")[0] + "/"
            if link["rel"] == "self" and location.startswith(home):
                location = resolved(location.removeprefix(home), str(file))
    return (location.removeprefix(root), True) if location.startswith(root) else (href, False)
