"""Made satellite products, laid out and named as their makers deliver them."""

import json
import tarfile
import zipfile

import cv2
import numpy as np
import pystac
import pystac.validation
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, from_origin
from rasterio.warp import transform

from pipelines import fuse_archive
from pipelines.storage import Store
from support.images import read_rows, texture
from support.rasters import NORTH, UTM, WEST, landscape, write_raster

LANDSAT = "LC09_L1TP_190035_20240301_20240301_02_T1"
MAXAR = "24MAR01100501-{kind}{tile}-012345678010_01_{part}"
PLEIADES = "PHR1A_{kind}_202403011005011_ORT_1234567101-{number}"
NEO = "PNEO4_202403011005011_{kind}_ORT_PWOI_000012345_1_1_F_1"
NODATA = (
    "<Special_Value><SPECIAL_VALUE_TEXT>NODATA</SPECIAL_VALUE_TEXT>"
    "<SPECIAL_VALUE_COUNT>0</SPECIAL_VALUE_COUNT></Special_Value>"
)
CLEAR, CLOUD = 21824, 22280  # As QA_PIXEL has them.
UNPLACED = {"crs": None, "transform": None}


def fuse(archive, output, **options):
    """The rows by scene. All must have been fused."""
    summary = fuse_archive(archive, output, **{"task": "pansharpen", "metrics": []} | options)
    assert not summary.failures, summary.failures
    return {row["scene"]: row for row in read_rows(str(output))}


def opened(output, row):
    return rasterio.open(f"{output}/{row['output']}")


def items_of(output):
    """By title. Every link is followed, and every document checked against the schemas of STAC."""
    root, items = pystac.Catalog.from_file(output / "stac/catalog.json"), {}
    for catalogue, _, own in root.walk():
        for document in (catalogue, *own):
            stored = json.loads(Store.at(document.self_href).read())
            pystac.validation.validate_dict(stored)
        items |= {item.properties["title"]: item for item in catalogue.get_items()}
    return items


def pack(folder, suffix, *, wrapped=False):
    """Put a folder's files into a tar or zip file beside it, and remove them."""
    target = folder.with_name(folder.name + suffix)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    is_tar, mode = suffix != ".zip", "w:gz" if suffix.endswith("gz") else "w"
    with (
        tarfile.open(target, mode) if is_tar else zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED)
    ) as file:
        for path in files:
            name = path.relative_to(folder.parent if wrapped else folder)
            (file.add if is_tar else file.write)(path, str(name))
            path.unlink()
    return target


def landsat(root, name=LANDSAT, *, side=64, cloud=None, cloud_counts=30_000, shift=0, nir=False):
    """Level-1. `cloud` is a part of the bands' grid, and `shift` is in metres to the east."""
    folder, (pan, bands) = root / name, landscape(side, bands=4)
    pan, bands = pan + 6000, bands + 6000
    quality = np.full(bands.shape[:2], CLEAR, np.uint16)
    if cloud:
        quality[cloud], bands[cloud] = CLOUD, cloud_counts
        pan[np.kron(quality == CLOUD, np.ones((2, 2), bool))] = cloud_counts
    files = {"B8": pan, "QA_PIXEL": quality}
    files |= {band: bands[..., n] for n, band in enumerate(("B2", "B3", "B4", "B10"))}
    files |= {"B5": bands[..., 3]} if nir else {}
    for band, pixels in files.items():
        size = 15 if band == "B8" else 30
        grid = from_origin(WEST + shift, NORTH, size, size)
        write_raster(folder / f"{name}_{band}.TIF", pixels, transform=grid)
    day = "-".join((name[17:21], name[21:23], name[23:25]))
    lines = [f"DATE_ACQUIRED = {day}", 'SCENE_CENTER_TIME = "09:41:07.5000000Z"']
    lines += ["SUN_ELEVATION = 30.0", "CLOUD_COVER = 12.5"]
    for band in (2, 3, 4, 5, 8):
        lines += [f"REFLECTANCE_MULT_BAND_{band} = 2.0E-05", f"REFLECTANCE_ADD_BAND_{band} = -0.1"]
    lines = ["GROUP = LANDSAT_METADATA_FILE", *lines, "END_GROUP = LANDSAT_METADATA_FILE", "END"]
    (folder / f"{name}_MTL.txt").write_text("\n".join(lines))
    return folder


def sentinel_2(root, *, day="20240301", baseline="0510", tile="33SWV", shift=0, cloud=None):
    """Level-2A, of the same reflectance under any baseline."""
    time, offset = f"{day}T100021", 1000 * (baseline >= "0400")
    folder = root / f"S2B_MSIL2A_{time}_N{baseline}_R122_T{tile}_{day}T120000.SAFE"
    images = folder / "GRANULE" / f"L2A_T{tile}_A036000_{time}" / "IMG_DATA"
    fine, coarse = landscape(64, ratio=1, bands=4)[1], landscape(64, bands=6)[1]
    fine += np.random.default_rng(0).integers(0, 150, (64, 64, 1), np.uint16)
    classes = np.full((32, 32), 4, np.uint8)
    if cloud:
        classes[cloud] = 9
    files = {(b, 10): fine[..., n] + offset for n, b in enumerate(("B02", "B03", "B04", "B08"))}
    coarse_bands = enumerate(("B05", "B06", "B07", "B8A", "B11", "B12"))
    files |= {(b, 20): coarse[..., n] + offset for n, b in coarse_bands} | {("SCL", 20): classes}
    for (band, size), pixels in files.items():
        path = images / f"R{size}m" / f"T{tile}_{time}_{band}_{size}m.jp2"
        write_jp2(path, pixels, transform=from_origin(WEST + shift, NORTH, size, size))
    offsets = (f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
    (folder / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:made"><n1:General_Info>'
        f"<PRODUCT_START_TIME>{day[:4]}-{day[4:6]}-{day[6:]}T10:00:21.024Z</PRODUCT_START_TIME>"
        "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
        f"{''.join(offsets) if offset else ''}</n1:General_Info></n1:Level-2A_User_Product>"
    )
    return folder


def earth_search(root, *, day="20240301", added=0, darker=1, offset=-0.1, is_applied=True):
    """GeoTIFFs with their item. Their counts are those of `sentinel_2`, over `darker`."""
    name, assets = f"S2B_33SWV_{day}_0_L2A", {}
    fine, coarse = landscape(64, ratio=1, bands=4)[1], landscape(64, bands=6)[1]
    names = [
        "blue",
        "green",
        "red",
        "nir",
        "rededge1",
        "rededge2",
        "rededge3",
        "nir08",
        "swir16",
        "swir22",
    ]
    numbers = ("B02", "B03", "B04", "B08", "B05", "B06", "B07", "B8A", "B11", "B12")
    for own, band, pixels in zip(names, numbers, [*fine.T.mT, *coarse.T.mT], strict=True):
        counts = pixels // darker + added
        write_raster(root / name / f"{band}.tif", counts, 640 / len(pixels), nodata=0)
        assets[own] = {
            "href": f"https://example.invalid/{name}/{band}.tif",
            "eo:bands": [{"name": own, "common_name": own.rstrip("123") if "edge" in own else own}],
            "raster:bands": [{"scale": 1e-4, "offset": offset, "nodata": 0}],
        }
    properties = {"datetime": f"{day[:4]}-{day[4:6]}-{day[6:]}T10:11:12Z", "eo:cloud_cover": 7}
    properties |= {"s2:processing_baseline": "05.10", "earthsearch:boa_offset_applied": is_applied}
    links = [{"rel": "self", "href": f"https://example.invalid/{name}/{name}.json"}]
    item = {"type": "Feature", "id": name, "properties": properties, "assets": assets}
    (root / name / f"{name}.json").write_text(json.dumps(item | {"links": links}))
    return root / name


def searched(folder, *products, root=None):
    """A search result for products of `earth_search`, whose assets lie under `root`."""
    texts = (
        (product / f"{product.name}.json")
        .read_text()
        .replace("https://example.invalid", str(root or product.parent))
        for product in products
    )
    items = [json.loads(text) | {"links": []} for text in texts]
    (path := folder / "search.json").write_text(json.dumps({"features": items}))
    return path


def sentinel_1(root, *, day="20240302", shift=0, dot=None, second=0, ending=""):
    """GRD: turned and mirrored, and located by control points. `dot` is a bright place in UTM."""
    time = f"{day}T0510{second:02d}"
    folder = root / f"S1A_IW_GRDH_1SDV_{time}_{day}T051025_052000_064000_ABCD.SAFE"
    centre = Affine.translation(WEST + shift + 320, NORTH - 320)
    grid = centre @ Affine.rotation(12) @ Affine.scale(10) @ Affine.translation(-60, -60)
    counts = np.random.default_rng(0).integers(95, 105, (120, 120)).astype(np.uint16)
    if dot:
        col, row = map(int, ~grid @ dot)
        counts[row - 1 : row + 2, col - 1 : col + 2] = 3000
    points = [
        GroundControlPoint(row, col, *np.ravel(transform(UTM, 4326, *np.c_[[grid @ (col, row)]].T)))
        for row in (0, 60, 120)
        for col in (0, 60, 120)
    ]
    for number, polarisation in enumerate(("vv", "vh"), 1):
        name = f"s1a-iw-grd-{polarisation}-{time}-{day}t051025-052000-064000-00{number}".lower()
        path = folder / "measurement" / f"{name}{ending}.tiff"
        write_raster(path, counts, crs="EPSG:4326", transform=None, gcps=points)
    return folder


def rpcs(side, *, lean=0.0):
    """Of a square image of 0.01 degrees. With `lean`, height moves a place across the image."""
    terms = np.eye(20)
    return RPC(
        **{"lat_off": 36, "long_off": 15, "lat_scale": 0.005, "long_scale": 0.005},
        **{"height_off": 200, "height_scale": 500},
        **dict.fromkeys(("line_off", "samp_off"), side / 2 - 0.5),
        **dict.fromkeys(("line_scale", "samp_scale"), side / 2),
        line_num_coeff=list(-terms[2] + 0.1 * terms[1] + 0.02 * terms[7]),
        samp_num_coeff=list(terms[1] + 0.1 * terms[2] + lean * terms[3]),
        line_den_coeff=list(terms[0]),
        samp_den_coeff=list(terms[0]),
    )


def write_rpb(path, model):
    """GDAL writes it, beside an image that is then removed."""
    image = write_raster(
        path.with_suffix(".x"), np.zeros((1, 1), np.uint8), **UNPLACED, **_rpb(model)
    )
    image.unlink()
    path.with_suffix(".RPB").rename(path)


def maxar(root, *, level="2AS", tiles=2, part="P001", seconds_apart=0):
    """An order of pan and four bands. Level 1BS is located by RPCs alone."""
    folder = root / "012345678010_01"
    images = zip("PM", ("PAN", "MUL"), landscape(128, 4, 4), (0.5, 2), strict=True)
    for letter, kind, pixels, size in images:
        place = folder / f"012345678010_01_{part}_{kind}"

        def path(suffix, tile="", place=place, letter=letter):
            name = MAXAR.format(kind=letter + level, tile=tile, part=part)
            later = seconds_apart * (letter == "M")
            return place / (name.replace("100501", f"{100501 + later}") + suffix)

        for tile, own, grid in _tiles(pixels, tiles, size):
            placing = UNPLACED if level == "1BS" else {"transform": grid}
            write_raster(path(".TIF", tile if tiles > 1 else ""), own, **placing)
        if level == "1BS":
            write_rpb(path(".RPB"), rpcs(len(pixels)))
        groups = (
            f"BEGIN_GROUP = BAND_{band}\n absCalFactor = {n}e-02;\n effectiveBandwidth = 5e-02;\n"
            f"END_GROUP = BAND_{band}\n"
            for n, band in enumerate("P" if letter == "P" else "BGRN", 1)
        )
        time = "firstLineTime = 2024-03-01T10:05:01.250000Z;\n"
        path(".IMD").write_text(f'radiometricEnhancement = "Off";\n{time}{"".join(groups)}END;\n')
        cv2.imwrite(str(path("-BROWSE.JPG")), np.full((8, 8), 99, np.uint8))
    return folder


def pleiades(root):
    """A bundle: the pan in four tiles, and the bands in one, each with its DIMAP document."""
    folder, (pan, bands) = root / "order", landscape(128, 4, 4)
    for kind, number, pixels, size, tiles in (("P", 1, pan, 0.5, 2), ("MS", 2, bands, 2, 1)):
        name, files = PLEIADES.format(kind=kind, number=number), []
        place = folder / f"IMG_PHR1A_{kind}_00{number}"
        for tile, own, grid in _tiles(pixels, tiles, size):
            write_jp2(place / f"IMG_{name}{tile}.JP2", own, transform=grid)
            files.append(
                f'<Data_File tile_R="{tile[2]}" tile_C="{tile[4]}">'
                f'<DATA_FILE_PATH href="IMG_{name}{tile}.JP2"/></Data_File>'
            )
        gains = (
            f"<Band_Radiance><BAND_ID>{band}</BAND_ID><GAIN>{10 + n}</GAIN><BIAS>0</BIAS>"
            "</Band_Radiance>"
            for n, band in enumerate(["P"] if kind == "P" else ["B0", "B1", "B2", "B3"])
        )
        side = len(pixels)
        (place / f"DIM_{name}.XML").write_text(
            f"""<Dimap_Document><Metadata_Identification>
            <METADATA_FORMAT version="2.0">DIMAP</METADATA_FORMAT></Metadata_Identification>
            <Raster_Data><Data_Access><DATA_FILE_ORGANISATION>BAND_COMPOSITE</DATA_FILE_ORGANISATION>
            <DATA_FILE_FORMAT>image/jp2</DATA_FILE_FORMAT><Data_Files>{"".join(files)}</Data_Files>
            </Data_Access><Raster_Dimensions><NROWS>{side}</NROWS><NCOLS>{side}</NCOLS>
            <NBANDS>{1 if kind == "P" else 4}</NBANDS><Tile_Set><Regular_Tiling>
            <NTILES_SIZE nrows="{side // tiles}" ncols="{side // tiles}"/>
            <NTILES_COUNT ntiles_R="{tiles}" ntiles_C="{tiles}"/></Regular_Tiling></Tile_Set>
            </Raster_Dimensions><Raster_Encoding><NBITS>16</NBITS></Raster_Encoding></Raster_Data>
            <Radiometric_Data>{"".join(gains)}</Radiometric_Data>
            <IMAGING_DATE>2024-03-01</IMAGING_DATE><IMAGING_TIME>10:05:01.1Z</IMAGING_TIME>
            </Dimap_Document>"""
        )
        cv2.imwrite(str(place / f"PREVIEW_{name}.JPG"), np.full((8, 8), 99, np.uint8))
    return folder


def pleiades_neo(root):
    """A bundle, whose six bands lie in two files, with the logos that come in each folder."""
    folder, (pan, bands) = root / "000012345_1_1_STD_A", landscape(64, 4, 6)
    fine = {"P": (["PAN"], pan)}
    coarse = {
        "NED": (["NIR", "RE", "DB"], bands[..., 3:]),
        "RGB": (["R", "G", "B"], bands[..., :3]),
    }
    for kind, pieces, size in (("PAN", fine, 0.3), ("MS-FS", coarse, 1.2)):
        place, name, groups = folder / f"IMG_01_PNEO4_{kind}", NEO.format(kind=kind), ""
        for piece, (ids, pixels) in pieces.items():
            image = write_raster(place / f"IMG_{name}_{piece}_R1C1.TIF", pixels, size)
            indices = (f"<Raster_Index><BAND_ID>{id}</BAND_ID></Raster_Index>" for id in ids)
            groups += f'<Data_Files><DATA_FILE_PATH href="{image.name}"/>{"".join(indices)}'
            groups += f"{NODATA}</Data_Files>"
        gains = (
            f"<Band_Radiance><BAND_ID>{band}</BAND_ID><GAIN>{gain}</GAIN><BIAS>0</BIAS>"
            "</Band_Radiance>"
            for gain, band in enumerate(("R", "G", "B", "NIR", "RE", "DB", "PAN"), 1)
        )
        document = f"<Dimap_Document>{groups}{''.join(gains)}</Dimap_Document>"
        (place / f"DIM_{name}.XML").write_text(document)
        write_picture(place / "LIBRARY/LOGO.JPG"), write_picture(place / f"ICON_{name}.JPG")
    write_picture(folder / "LIBRARY/VOL_LOGO.JPG")
    return folder


def write_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.dstack([texture(32, 32)] * 3))


def write_outlines(path, system, *rings):
    """A mask in GML: one polygon, and its holes. Each ring is a box."""
    lists = (f"{a} {b} {c} {b} {c} {d} {a} {d} {a} {b}" for a, b, c, d in rings)
    polygon = "".join(f"<gml:posList>{each}</gml:posList>" for each in lists)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'<Mask xmlns:gml="http://www.opengis.net/gml"><gml:Envelope srsName="{system}"/>'
        f"{f'<gml:Polygon>{polygon}</gml:Polygon>' if rings else ''}</Mask>"
    )


def _rpb(model):
    return {"driver": "GTiff", "rpcs": model, "RPB": "YES"}


def _tiles(pixels, count, size):
    side = len(pixels) // count
    for row, col in np.ndindex(count, count):
        grid = from_origin(WEST + col * side * size, NORTH - row * side * size, size, size)
        yield f"_R{row + 1}C{col + 1}", pixels[row * side :, col * side :][:side, :side], grid


def write_jp2(path, pixels, **profile):
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        write_raster(path, pixels, driver="JP2OpenJPEG", reversible=True, quality=100, **profile)
