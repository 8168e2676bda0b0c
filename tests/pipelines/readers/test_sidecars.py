"""Files that place, describe or name an image are read with it, and only inside the input."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_array_equal
from rasterio.crs import CRS

from pipelines import fuse_archive
from support import products
from support.products import UNPLACED, fuse, opened
from support.rasters import NORTH, UTM, WEST, fuse_files, landscape, write_raster

PAN, BANDS = landscape(64)
INSET = 60  # The pan covers only a part of the bands.


@pytest.fixture
def expected(tmp_path):
    """The result of plain GeoTIFFs."""
    write_raster(tmp_path / "plain/pan.tif", PAN[4:, 4:], 15, inset=INSET)
    write_raster(tmp_path / "plain/ms.tif", BANDS, 30)
    [row] = fuse(tmp_path / "plain", tmp_path / "expected").values()
    return opened(tmp_path / "expected", row)


def assert_same(raster, expected):
    assert (raster.transform, raster.crs) == (expected.transform, expected.crs)
    assert_array_equal(raster.read(), expected.read())


def world_file(path, size, inset):
    terms = size, 0, 0, -size, WEST + inset + size / 2, NORTH - inset - size / 2
    path.with_suffix(".tfw").write_text("\r\n".join(map(str, terms)))
    path.with_suffix(".prj").write_text(CRS.from_string(UTM).to_wkt(version="WKT1_ESRI"))


def auxiliary(path, size, inset):
    path.with_suffix(".tif.aux.xml").write_text(
        f"<PAMDataset><SRS>{UTM}</SRS><GeoTransform>{WEST + inset},{size},0,{NORTH - inset},0,"
        f"{-size}</GeoTransform></PAMDataset>"
    )


def write_unplaced(archive, place):
    place(write_raster(archive / "pan.tif", PAN[4:, 4:], **UNPLACED), 15, INSET)
    place(write_raster(archive / "ms.tif", BANDS, **UNPLACED), 30, 0)


def vrt(*files, size=30, side=32):
    bands = (
        f'<VRTRasterBand dataType="UInt16" band="{number}"><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{file}</SourceFilename><SourceBand>1</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for number, file in enumerate(files, 1)
    )
    return (
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{UTM}</SRS><GeoTransform>'
        f"{WEST},{size},0,{NORTH},0,{-size}</GeoTransform>{''.join(bands)}</VRTDataset>"
    )


@pytest.mark.parametrize("place", [world_file, auxiliary])
def test_sidecars_place_an_image_as_its_own_tags_would(archive, output, expected, place):
    write_unplaced(archive, place)
    [row] = fuse(archive, output).values()
    assert_same(opened(output, row), expected)
    assert_same(fuse_files(archive / "pan.tif", archive / "ms.tif")[0], expected)


def test_a_changed_sidecar_makes_its_result_stale(archive, output):
    write_unplaced(archive, world_file)
    fuse(archive, output)
    world_file(archive / "pan.tif", 15, 30)
    [row] = fuse(archive, output).values()
    assert opened(output, row).bounds.left == WEST + 30


@pytest.mark.parametrize("name", ["pan.tfw", "pan.prj", "pan.RPB", "ms.tif.aux.xml", "ms.tif.msk"])
def test_a_damaged_sidecar_fails_its_scene_by_name(archive, output, name):
    write_unplaced(archive, world_file)
    (archive / name).write_text("15.0\n0.0\n")
    [failure] = fuse_archive(archive, output, task="pansharpen").failures
    assert name in failure.error


def test_an_external_mask_and_scale_reach_the_result(archive, output):
    write_raster(archive / "pan.tif", PAN, 15)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        mask = np.arange(32) >= np.full((32, 1), 8)
        write_raster(archive / "ms.tif", BANDS, edit=lambda raster: raster.write_mask(mask))
    band = (
        '<PAMRasterBand band="2"><Description>nir</Description><Scale>0.5</Scale></PAMRasterBand>'
    )
    (archive / "ms.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    [row] = fuse(archive, output).values()
    raster = opened(output, row)
    assert row["sidecars"] == ["ms.tif.aux.xml", "ms.tif.msk"]
    assert (raster.scales, raster.descriptions[1]) == ((1, 0.5, 1), "nir")
    assert row["valid_fraction"] == pytest.approx(0.75)


def test_nitf_is_read(tmp_path, archive, output):
    plain = [write_raster(tmp_path / "p.tif", PAN, 2), write_raster(tmp_path / "m.tif", BANDS, 4)]
    for name, source in zip(("pan", "ms"), plain, strict=True):
        with rasterio.Env(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(source, archive / f"{name}.ntf", driver="NITF", ICORDS="N")
    [row] = fuse(archive, output).values()
    assert_same(opened(output, row), fuse_files(*plain)[0])


def test_a_vrt_stands_for_the_files_that_it_names(archive, output, expected):
    write_raster(archive / "pan.tif", PAN[4:, 4:], 15, inset=INSET)
    for number in range(3):
        write_raster(archive / f"parts/{number}.tif", BANDS[..., number])
    (archive / "ms.vrt").write_text(vrt(*(f"parts/{number}.tif" for number in range(3))))
    [row] = fuse(archive, output).values()
    assert_same(opened(output, row), expected)
    write_raster(archive / "parts/1.tif", BANDS[..., 1] + 50)
    assert fuse_archive(archive, output, task="pansharpen", metrics=[]).fused == 1


@pytest.mark.parametrize(
    "name", ["../outside.tif", "{outside}", "/vsizip/{outside}.zip/a.tif", "file://{outside}"]
)
def test_a_vrt_reaches_nothing_outside_the_input(tmp_path, archive, output, name):
    outside = write_raster(tmp_path / "outside.tif", BANDS)
    write_raster(archive / "pan.tif", PAN, 15)
    (archive / "ms.vrt").write_text(vrt(name.format(outside=outside)))
    [failure] = fuse_archive(archive, output, task="pansharpen").failures
    assert "ms.vrt: it names" in failure.error
    assert "not a file inside the input" in failure.error


def test_a_vrt_that_does_more_than_place_files_is_refused(archive, output):
    write_raster(archive / "pan.tif", PAN, 15)
    raw = vrt("pan.tif").replace('band="1"', 'band="1" subClass="VRTRawRasterBand"')
    (archive / "ms.vrt").write_text(raw)
    [failure] = fuse_archive(archive, output, task="pansharpen").failures
    assert "VRTRawRasterBand" in failure.error


def test_dimap_documents_give_what_their_tiles_give(archive, output):
    order = products.pleiades(archive)
    [row] = fuse(archive, output).values()
    [pan], [bands] = (order.rglob(f"DIM_PHR1A_{kind}_*") for kind in ("P", "MS"))
    raster, tiles = fuse_files(pan, bands)[0], opened(output, row)
    assert_same(raster, tiles)
    assert raster.scales == tiles.scales


def test_the_older_dimap_places_its_image(archive, output, expected):
    for role, pixels, size, inset in (("pan", PAN[4:, 4:], 15, INSET), ("ms", BANDS, 30, 0)):
        write_raster(archive / role / "IMAGERY.TIF", pixels, **UNPLACED)
        (archive / role / "METADATA.DIM").write_text(
            f"""<Dimap_Document><Metadata_Id><METADATA_FORMAT version="1.1">DIMAP</METADATA_FORMAT>
            </Metadata_Id><Coordinate_Reference_System><Horizontal_CS>
            <HORIZONTAL_CS_CODE>{UTM}</HORIZONTAL_CS_CODE></Horizontal_CS>
            </Coordinate_Reference_System><Geoposition><Geoposition_Insert>
            <ULXMAP>{WEST + inset}</ULXMAP><ULYMAP>{NORTH - inset}</ULYMAP>
            <XDIM>{size}</XDIM><YDIM>{size}</YDIM></Geoposition_Insert></Geoposition>
            <Raster_Dimensions><NCOLS>{len(pixels)}</NCOLS><NROWS>{len(pixels)}</NROWS>
            <NBANDS>{1 if role == "pan" else 3}</NBANDS></Raster_Dimensions><Data_Access><Data_File>
            <DATA_FILE_PATH href="IMAGERY.TIF"/></Data_File></Data_Access></Dimap_Document>"""
        )
    [row] = fuse(archive, output).values()
    assert_same(opened(output, row), expected)
