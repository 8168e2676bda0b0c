"""The orders of Airbus and Maxar, and one archive of every maker's own files."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

from pipelines import fuse_archive, score_archive
from pipelines.archive.pairing import pair_by_layout
from support import products
from support.images import read_rows
from support.products import UNPLACED, fuse, items_of, opened
from support.rasters import landscape, write_raster


def test_a_neo_bundle_gives_six_bands_and_no_logo(archive, output):
    products.pleiades_neo(archive)
    summary = fuse_archive(archive, output, task="pansharpen", metrics=[])
    [row] = read_rows(str(output))
    raster = opened(output, row)
    assert (summary.unpaired, row["sensor"]) == ({}, "pleiades-neo")
    assert raster.descriptions == ("red", "green", "blue", "nir", "rededge", "coastal")
    assert_allclose(raster.scales, 1 / np.arange(1, 7))
    assert_allclose(raster.read().mean((1, 2)), landscape(64, 4, 6)[1].mean((0, 1)), rtol=0.005)


def test_a_neo_bundles_bands_are_chosen_across_its_files(archive, output):
    products.pleiades_neo(archive)
    [row] = fuse(archive, output, bands={"multispectral": ["nir", "1"]}).values()
    assert opened(output, row).descriptions == ("nir", "red")


def write_dimap_rpcs(path, model):
    terms, ranges = model.to_gdal(), ""
    for name in ("LONG", "LAT", "HEIGHT", "SAMP", "LINE"):
        start = float(terms[f"{name}_OFF"]) + (name in ("SAMP", "LINE"))  # These count from 1.
        ranges += f"<{name}_SCALE>{terms[f'{name}_SCALE']}</{name}_SCALE>"
        ranges += f"<{name}_OFF>{start}</{name}_OFF>"
    coefficients = (
        f"<{name}_{number}>{value}</{name}_{number}>"
        for name in terms
        if name.endswith("COEFF")
        for number, value in enumerate(terms[name].split(), 1)
    )
    path.write_text(
        f"<Dimap_Document><Rational_Function_Model><Global_RFM><Inverse_Model>"
        f"{''.join(coefficients)}</Inverse_Model><RFM_Validity>{ranges}</RFM_Validity>"
        "</Global_RFM></Rational_Function_Model></Dimap_Document>"
    )


def test_a_primary_order_is_placed_by_its_rpcs_and_masked_in_its_pixels(archive, output):
    for kind, number, pixels in zip(("P", "MS"), (1, 2), landscape(64, 4, 4), strict=True):
        name = products.PLEIADES.format(kind=kind, number=number).replace("ORT", "SEN")
        image = write_raster(archive / kind / f"IMG_{name}_R1C1.TIF", pixels, **UNPLACED)
        image.with_suffix(".TFW").write_text("1\n0\n0\n-1\n1\n-1\n")
        write_dimap_rpcs(archive / kind / f"RPC_{name}.XML", products.rpcs(len(pixels)))
    mask, system = (
        archive / f"MS/MASKS/CLD_{name}_MSK.GML",
        "urn:ogc:def:derivedCRSType:OGC:1.0:image",
    )
    products.write_outlines(mask, system, (0.5, 0.5, 16.5, 4.5))
    [row] = fuse(archive, output).values()
    assert opened(output, row).rpcs.samp_off == products.rpcs(64).samp_off
    assert (row["cloud_fraction"], len(list(output.glob("stac/*/2024-03/IMG*")))) == (0.25, 1)


def test_maxars_xml_gives_the_scale_though_it_lists_each_band_twice(archive, output):
    [imd] = products.maxar(archive, tiles=1).rglob("*-M2AS*.IMD")
    imd.unlink()
    group = "<BAND_{0}><ABSCALFACTOR>{1}</ABSCALFACTOR><EFFECTIVEBANDWIDTH>2</EFFECTIVEBANDWIDTH>"
    scales = "".join(f"{group.format(b, n)}</BAND_{b}>" for n, b in enumerate("BGRN", 1))
    detectors = "".join(f"<BAND_{band}><DETECTOR_ARRAY/></BAND_{band}>" for band in "BGRN")
    imd.with_suffix(".XML").write_text(f"<isd><IMD>{scales}</IMD><GEO>{detectors}</GEO></isd>")
    [row] = fuse(archive, output).values()
    assert opened(output, row).scales == (0.5, 1, 1.5, 2)


def test_what_cannot_be_sharpened_says_why_and_its_masks_are_not_listed():
    scene, radar = "20211121_020256_100c_3B", "S1A_IW_GRDH_1SDV_20180716T004042/iw-vv.tiff"
    extras = [f"{scene}_{end}.tif" for end in ("AnalyticMS_DN_udm", "Visual", "udm2")]
    pairing = pair_by_layout([f"{scene}_AnalyticMS.tif", radar, *extras], ("pan", "multispectral"))
    assert ["has no pan band" in reason for reason in pairing.unpaired.values()] == [True, True]
    assert pairing.ignored == extras


def test_landsat_holds_its_near_infrared_where_the_format_can(tmp_path, archive, output):
    products.landsat(archive, side=32, nir=True)
    [row] = fuse(archive, output).values()
    assert opened(output, row).descriptions == ("B4", "B3", "B2", "B5")
    [row] = fuse(archive, tmp_path / "jpeg", format="jpeg").values()
    assert opened(tmp_path / "jpeg", row).count == 3


def test_a_cameras_landsat_scenes_share_their_bands(archive, output):
    products.landsat(archive / "site", side=32)
    fuse(archive, output, camera=["*"])
    products.landsat(archive / "site", products.LANDSAT.replace("0301", "0402"), side=32, nir=True)
    assert [opened(output, row).count for row in fuse(archive, output, camera=["*"]).values()] == [
        3,
        3,
    ]


def test_another_tools_three_bands_of_landsat_are_scored(tmp_path, archive, output):
    products.landsat(tmp_path / "rgb", side=32)
    [row] = fuse(tmp_path / "rgb", output).values()
    products.landsat(archive, side=32, nir=True)
    theirs = output / "fused" / row["label"]
    score_archive(archive, theirs, tmp_path / "scores", task="pansharpen", metrics=["ergas"])
    assert read_rows(str(tmp_path / "scores"))[0]["ergas"] < 1


def test_one_archive_of_the_makers_own_files_is_fused_once(shared, output):
    options = {"task": "pansharpen", "method": ["gram-schmidt"], "metrics": []}
    summary = fuse_archive(shared / "data/deliveries", output, **options)
    rows = {row["scene"].split("/")[1]: row for row in read_rows(str(output))}
    assert (summary.fused, summary.failures, summary.unsupported) == (12, [], {})
    strays = {key for key, reason in summary.unpaired.items() if "has no pan" not in reason}
    assert strays == {"rpc/img_01.tif"}
    assert all(row["footprint"] and opened(output, row).units[0] for row in rows.values())
    assert rows["5888578101"]["cloud_fraction"] == pytest.approx(0.6832, abs=0.005)  # By its DIM.
    means = []
    for path in output.glob("fused/*/stac-search/**/*.tif"):  # All three are of one crop.
        with rasterio.open(path) as raster:
            means.append(raster.read().mean((1, 2)) * raster.scales + raster.offsets)
    assert_allclose(means, [means[0]] * 3, atol=1e-3)
    assert len(items_of(output)) == 11  # Two have one title.
    assert fuse_archive(shared / "data/deliveries", output, **options).stale == {}
