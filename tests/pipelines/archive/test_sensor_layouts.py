import pytest

from pipelines.archive.pairing import pair_by_layout

ROLES = ("infrared", "visible")

LAYOUTS = [
    ("infrared/test/1.jpg", "visible/test/1.jpg", "test/1"),
    ("test/ir/1.png", "test/vi/1.png", "test/1"),
    ("Ir/1.png", "Vis/1.png", "1"),
    ("IR/IR7.jpg", "VIS/VIS7.bmp", "7"),
    ("ir/1_ir.png", "rgb/1.png", "1"),
    ("set00/V000/lwir/I00000.jpg", "set00/V000/visible/I00000.jpg", "set00/V000/I00000"),
    ("a_nir.tiff", "a_rgb.tiff", "a"),
    ("cam_IR_001.png", "cam_color_001.png", "cam_001"),
    ("yardThermal.png", "yardRGB.png", "yard"),
    ("yard (IR).png", "yard (visible).png", "yard"),
    ("scene3/ir.png", "scene3/vis.png", "scene3"),
    ("ir.png", "vis.png", "scene"),
    ("T/1.png", "V/1.png", "1"),
    ("test_ir/1.png", "test_vi/1.png", "test/1"),
    ("infrared_Enhance/c/0.png", "visible_Enhance/c/0.png", "Enhance/c/0"),
    ("val/thermal_8_bit/FLIR_1.jpeg", "val/RGB/FLIR_1.jpg", "val/FLIR_1"),
    ("IRImages/ir_1.png", "rgb_full/rgb_1.png", "1"),
    ("train_ir_8bit/1.png", "train_rgb/1.png", "train/1"),
    ("ir_vis/ir/1.png", "ir_vis/vis/1.png", "ir_vis/1"),
    ("RGB-T/T/1.png", "RGB-T/RGB/1.png", "RGB-T/1"),
    ("thermal/1_ir.png", "thermal/1_vis.png", "thermal/1"),
    ("thermal/color_chart.tif", "visible/color_chart.jpg", "color_chart"),
    ("thermal/04 - IR car.tif", "visible/04 - IR car.jpg", "04 - IR car"),
    ("video/first_chair_ir.png", "video/first_chair_vi.png", "video/first_chair"),
    ("face_mask/ir/1.png", "face_mask/vis/1.png", "face_mask/1"),
    ("ir/Été [1] 5%.png", "vis/e\u0301te\u0301 [1] 5%.png", "Été [1] 5%"),
    ("ir/0a1b2c3d4e5f60718293.png", "vis/0a1b2c3d4e5f60718293.png", "0a1b2c3d4e5f60718293"),
    ("DJI_20250530121724_0004_T.JPG", "DJI_20250530121725_0004_V.JPG", "DJI_20250530121724_0004"),
    ("DJI_20250530121800_0004_T.JPG", "DJI_20250530121759_0004_W.JPG", "DJI_20250530121800_0004"),
    ("DJI_0004_T.JPG", "DJI_0004_Z.JPG", "DJI_0004"),
    ("DJI_0004_THRM.JPG", "DJI_0004_ZOOM.JPG", "DJI_0004"),
    ("DJI_20200702113311_1_THRM.JPG", "DJI_20200702113312_1_WIDE.JPG", "DJI_20200702113311_1"),
    ("ir/wide/1.png", "vis/wide/1.png", "wide/1"),
    ("12-09-57-454-radiometric.jpg", "12-09-57-454-visible.jpg", "12-09-57-454"),
    ("gate_thermal/1.png", "gate/1.png", "gate/1"),
]


@pytest.mark.parametrize(("infrared", "visible", "name"), LAYOUTS)
def test_layout_is_paired_and_named(infrared, visible, name):
    assert pair_by_layout([visible, infrared], ROLES).scenes == {name: (infrared, visible)}


@pytest.mark.parametrize(
    "keys",
    [
        ["ir/1.png", "vis/2.png"],
        ["chair/1.png", "video/1.png"],
        ["ir_vis/1.png", "vis/1.png"],
        ["RGB-T/1.png", "ir/1.png"],
        ["ir/1.png", "v2/1.png"],
        ["train_ir/1.png", "test_vi/1.png"],
        ["site1_ir/1.png", "site2_vis/1.png"],
        ["ir/1.png", "ir/1.jpg", "vis/1.png"],
        ["nir/1.png", "lwir/1.png", "vis/1.png"],
        ["thermal_8_bit/1.png", "thermal_16_bit/1.tif", "rgb/1.png"],
        ["DJI_20250530121724_0004_T.JPG", "DJI_20250530131724_0004_V.JPG"],
        ["DJI_20250530121724_0004_T.JPG", "DJI_20250530121724_0005_V.JPG"],
        ["1_thermal.png", "1.jpg"],
        ["gate_thermal/1.png", "yard/1.png"],
        ["/1_ir.png", "/1_vis.png"],
    ],
)
def test_doubtful_files_are_listed_rather_than_paired(keys):
    assert list(pair_by_layout(keys, ROLES).unpaired) == sorted(keys)


def test_exact_role_folder_wins_even_where_it_lacks_a_file():
    keys = ["ir/1.png", "ir_warp/1.png", "ir_warp/2.png", "vi/1.png", "vi/2.png"]
    pairing = pair_by_layout(keys, ROLES)
    assert pairing.scenes == {"1": ("ir/1.png", "vi/1.png")}
    assert "used instead" in pairing.unpaired["ir_warp/1.png"]


def test_role_word_shared_by_partners_stays_in_the_name():
    keys = ["ir/1_ir.png", "vis/1_ir.png", "vis/1.png", "ir/2.png"]
    assert pair_by_layout(keys, ROLES).scenes == {"1_ir": ("ir/1_ir.png", "vis/1_ir.png")}


def test_reasons_name_what_is_missing_or_in_conflict():
    keys = ["ir/1.png", "ir/2.png", "ir/2.jpg", "vis/2.png", "3.png"]
    reasons = pair_by_layout(keys, ROLES).unpaired
    assert "no visible" in reasons["ir/1.png"]
    assert "ir/2.jpg, ir/2.png" in reasons["vis/2.png"]
    assert "--source" in reasons["3.png"]


def test_the_tiff_and_the_jpeg_of_a_shot_are_one_source():
    jpeg, *pair = "1-radiometric.jpg", "1-radiometric.tiff", "1-visible.jpg"
    pairing = pair_by_layout([jpeg, *pair], ROLES)
    assert (pairing.scenes, pairing.unpaired, pairing.ignored) == ({"1": (*pair,)}, {}, [jpeg])


def test_a_folder_that_says_visible_wins_over_one_that_says_nothing():
    keys = ["gate_thermal/1.png", "gate_visible/1.png", "gate/1.png"]
    assert pair_by_layout(keys, ROLES).scenes == {"gate/1": (*keys[:2],)}


def test_clutter_is_ignored():
    clutter = ["Thumbs.db", "ir/._1.png", "__MACOSX/ir/1.png", "ir/1.png.aux.xml", ".git/a.png"]
    clutter += ["labels/1.png", "Segmentation_labels/1.png", "ir_masks/1.png", "ir/", "png"]
    pairing = pair_by_layout(["ir/1.png", "vis/1.png", *clutter], ROLES)
    assert (list(pairing.scenes), pairing.ignored) == (["1"], sorted(clutter))


def test_role_without_aliases_is_known_by_its_own_name():
    assert pair_by_layout(["sar/1.tif", "map/1.tif"], ("sar", "map")).scenes.keys() == {"1"}


@pytest.mark.parametrize("cameras", ["VWZ", "WZ"])
def test_dji_takes_the_plain_camera_before_the_wide_and_the_wide_before_the_zoom(cameras):
    thermal = "DJI_20250530121724_0004_T.JPG"
    best = f"DJI_20250530121725_0004_{cameras[0]}.JPG"
    others = [thermal.replace("_T", f"_{camera}") for camera in cameras[1:]]
    pairing = pair_by_layout([thermal, best, *others], ROLES)
    assert (list(pairing.scenes.values()), list(pairing.unpaired)) == ([(thermal, best)], others)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [("MRI CT", "MRI CT"), ("PET CT", "CT PET"), ("CT PET MRI", "MRI PET"), ("CT", "")],
)
def test_ct_takes_the_role_that_its_partner_leaves(folders, expected):
    keys = [f"{folder}/1.png" for folder in folders.split()]
    scene = pair_by_layout(keys, ("anatomical", "functional")).scenes.get("1", ())
    assert [key.removesuffix("/1.png") for key in scene] == expected.split()
