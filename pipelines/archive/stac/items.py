"""What a STAC file says of its items, in STAC 0.7 to 1.1. No link is followed here."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.documents import read_document
from pipelines.formats.kinds import BY_SUFFIX, suffix_of
from pipelines.formats.raster.pointers import resolved
from pipelines.storage import File
from pipelines.times import parse_time

MAX_STAC_BYTES = 256 * 2**20
_NOT_DATA = {"thumbnail", "overview", "visual"}
_BAND_FIELDS = {"name", "common_name", "scale", "offset", "unit", "nodata"}

Json = dict[str, Any]


class Asset(TypedDict):
    name: str
    key: str
    """In the input, or else a location outside it."""
    is_inside: bool
    bands: list[Json]


class Item(TypedDict):
    id: str
    taken_at: str | None
    platform: str | None
    footprint: str | None
    """As WKT."""
    assets: list[Asset]


def stac_items(file: File) -> dict[str, list[Any]]:
    """Its `items`, and its `links` to files that hold more, each as a key and whether inside."""
    with blaming(str(file)):
        data = read_document(file, MAX_STAC_BYTES)
        document = {"features": list(_rows(data))} if data[:4] == b"PAR1" else json.loads(data)
        if not (isinstance(document, dict) and {"features", "assets", "links"} & document.keys()):
            raise InputError("it is no STAC catalogue, item collection or item")
        is_item = document.get("type") == "Feature"
        links = (link for link in document.get("links", ()) if link["rel"] in ("child", "item"))
        return {
            "items": [
                _item(each, file)
                for each in ([document] if is_item else document.get("features", ()))
            ],
            "links": [_place(link["href"], document, file) for link in links],
        }


def _rows(data: bytes) -> Iterator[Json]:
    """In stac-geoparquet, properties are columns, and an item has nulls for what it lacks."""
    import shapely

    for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(1024):
        for row in map(_without_nulls, batch.to_pylist()):
            shape = shapely.from_wkb(row.get("geometry"))
            yield row | {"properties": row, "geometry": shape and shape.__geo_interface__}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _item(item: Json, file: File) -> Item:
    from shapely.geometry import shape

    if not {"id", "assets"} <= item.keys():
        raise InputError("it holds a feature that is no STAC item")
    properties, assets = item.get("properties") or {}, []
    for name, asset in item["assets"].items():
        path, roles = asset["href"].partition("?")[0], {*asset.get("roles", ()), name}
        is_image = suffix_of(path) in BY_SUFFIX or "tiff" in asset.get("type", "")
        if is_image and _NOT_DATA.isdisjoint(roles):
            key, is_inside = _place(asset["href"], item, file)
            assets.append(
                Asset(name=name, key=key, is_inside=is_inside, bands=_bands(asset, properties))
            )
    time = properties.get("datetime") or properties.get("start_datetime")
    return Item(
        id=str(item["id"]),
        taken_at=parse_time(str(time)).isoformat() if time else None,
        platform=properties.get("platform") or properties.get("eo:platform"),
        footprint=shape(item["geometry"]).buffer(0).wkt if item.get("geometry") else None,
        assets=assets,
    )


def _bands(asset: Json, properties: Json) -> list[Json]:
    """STAC 1.0 has a list for each extension. 1.1 has one, and lets bands share fields."""
    spectral = [
        properties["eo:bands"][n] if isinstance(n, int) else n for n in asset.get("eo:bands", ())
    ]
    polarisations = [{"name": name} for name in asset.get("sar:polarizations", ())]
    lists = [
        each
        for each in (polarisations, spectral, asset.get("raster:bands"), asset.get("bands"))
        if each
    ]
    bands = []
    for number in range(max(map(len, lists), default=1)):
        said = (asset, *(each[number] for each in lists if number < len(each)))
        fields = {key.rpartition(":")[2]: value for part in said for key, value in part.items()}
        band = {
            key: value for key, value in fields.items() if key in _BAND_FIELDS and value is not None
        }
        bands.append(
            {
                key: (float if key in ("scale", "offset", "nodata") else str)(v)
                for key, v in band.items()
            }
        )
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
