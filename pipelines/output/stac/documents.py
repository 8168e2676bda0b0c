"""A row of the table as a STAC item, and the documents that lead to it. All links are relative."""

import json
import posixpath
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pystac
import shapely
from pystac.extensions import eo, projection, raster, view

from pipelines.formats.picture import Band, named_band
from pipelines.output.ledger.table import Row
from pipelines.readers import product_for

Json = dict[str, Any]

_ITEM_COLUMNS = ("scene", "label", "task", "method", "sources", "doubts", "run")
_BEFORE_ANY_SATELLITE = datetime(1957, 1, 1, tzinfo=UTC)


def item_of(key: str, row: Row, above: list[str]) -> Json:
    """`above` has the keys of the root, the collection and the item's own catalogue."""
    outline, layout = shapely.from_wkb(row["footprint"]), json.loads(row["raster"])
    properties = {f"nightfuse:{name}": row[name] for name in _ITEM_COLUMNS}
    properties |= {
        "title": row["scene"].rpartition("/")[2],
        "nightfuse:settings": json.loads(row["settings"]),
        "constellation": row["sensor"],
        "eo:cloud_cover": row["cloud_fraction"] and 100 * row["cloud_fraction"],
        "view:sun_elevation": (sun := layout.get("sun_elevation")),
        **_projection(row, layout["transform"]),
    }
    taken_at = row["taken_at"] and row["taken_at"].replace(tzinfo=UTC)
    item = pystac.Item(
        posixpath.basename(key).removesuffix(".json"),
        shapely.geometry.mapping(outline),
        _bounding_box(outline),
        taken_at,
        {name: value for name, value in properties.items() if value is not None},
        # STAC needs a time. Of a scene without one, we know only that it came before its run.
        start_datetime=None if taken_at else _BEFORE_ANY_SATELLITE,
        end_datetime=None if taken_at else _start_of(row["run"]),
        stac_extensions=[eo.SCHEMA_URI, projection.SCHEMA_URI, raster.SCHEMA_URI]
        + [view.SCHEMA_URI] * (sun is not None),
        collection=row["label"],
        assets={"fused": _asset(key, row, layout)},
    )
    return _linked(item, key, zip(("root", "collection", "parent"), above, strict=True))


def catalogue_of(key: str, name: str, about: str, above: list[str], below: Iterable[str]) -> Json:
    return _linked(pystac.Catalog(name, about), key, _family(key, above, below))


def collection_of(key: str, rows: pa.Table, above: list[str], below: Iterable[str]) -> Json:
    """Of all the rows of one label."""
    label, times = rows["label"][0].as_py(), rows["taken_at"]
    span = [None, None] if times.null_count else list(pc.min_max(times).as_py().values())
    bounds = shapely.total_bounds(shapely.from_wkb(rows["footprint"].to_numpy()))
    extent = pystac.Extent(
        pystac.SpatialExtent([bounds.tolist()]), pystac.TemporalExtent([list(span)])
    )
    about = f"Results that nightfuse filed under {label}. They have their sources' licences."
    return _linked(pystac.Collection(label, about, extent), key, _family(key, above, below))


def _family(key: str, above: list[str], below: Iterable[str]) -> list[tuple[str, str]]:
    links = [("root", (above or [key])[0]), *(("parent", parent) for parent in above[-1:])]
    is_folder = ("/catalog.json", "/collection.json")
    return links + [("child" if each.endswith(is_folder) else "item", each) for each in below]


def _linked(document: pystac.STACObject, key: str, links: Iterable[tuple[str, str]]) -> Json:
    kinds = {"item": pystac.MediaType.GEOJSON}
    return document.to_dict(include_self_link=False, transform_hrefs=False) | {
        "links": [
            {"rel": rel, "href": _href(key, to), "type": kinds.get(rel, pystac.MediaType.JSON)}
            for rel, to in links
        ]
    }


def _href(key: str, target: str) -> str:
    """Only what would break a link is encoded, since some readers take it for a path."""
    path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{key}"))
    path = re.sub(r"[#?%\\]", lambda found: quote(found[0]), path)
    return path if path.startswith("../") else f"./{path}"


def _asset(key: str, row: Row, layout: Json) -> pystac.Asset:
    stored, spectral = [], []
    for number, band in enumerate(layout["bands"], 1):
        values = {"data_type": layout["dtype"], "nodata": layout["nodata"]}
        values |= {term: band[term] for term in ("scale", "offset", "unit")}
        stored.append({term: value for term, value in values.items() if value is not None})
        spectral.append(_spectrum(product_for(row["sensor"]).completed(Band(**band)), number))
    return pystac.Asset(
        _href(key, row["output"]),
        media_type=pystac.MediaType.COG,
        roles=["data"],
        extra_fields={"raster:bands": stored, "eo:bands": spectral},
    )


def _spectrum(band: Band, number: int) -> Json:
    told = (named_band(name or "").common_name for name in (band.name, band.colour))
    common = band.common_name or next(filter(None, told), None)
    name = band.name or common or f"band{number}"
    fields = {"name": name, "common_name": common, "center_wavelength": band.wavelength}
    return {field: value for field, value in fields.items() if value}


def _projection(row: Row, transform: list[float] | None) -> Json:
    """A result in its sensor's geometry has a shape, and no grid."""
    crs = row["crs"]
    return {
        "proj:wkt2" if crs and "[" in crs else "proj:code": crs,
        "proj:shape": [row["height"], row["width"]],
        "proj:transform": transform,
    }


def _bounding_box(outline: Any) -> list[float]:
    """Across 180 degrees, its west is greater than its east."""
    west, south, east, north = outline.bounds
    parts = shapely.bounds(shapely.get_parts(outline))
    if east - west == 360 and len(parts) == 2:
        west, east = parts[:, 0].max(), parts[:, 2].min()
    return [float(west), south, float(east), north]


def _start_of(run: str) -> datetime:
    return datetime.fromisoformat(run.split("-")[1])
