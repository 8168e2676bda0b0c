"""The words that layouts are recognised by, in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ROLE_ALIASES = {
    "infrared": _words("infrared ir inf infra thermal therm th tir lwir mwir swir nir lw t"),
    "visible": _words("visible vis vi visual rgb color colour optical eo vl v w z"),
    "anatomical": _words("anatomical anatomic anat mri mr ct"),
    "functional": _words("functional func pet spect fdg ct"),
    # WorldView names its product levels P1BS, M2AS and so on.
    "pan": _words("pan panchromatic panchro p1bs p2as p3ds p3dm"),
    "multispectral": _words("multispectral multi ms mul mss msi lrms xs rgb m1bs m2as m3ds m3dm"),
    "sar": _words("sar radar s1 s1a s1b s1c s1d sentinel1 sentinel-1"),
    "optical": _words("optical opt rgb eo msi s2 s2a s2b s2c s2d sentinel2 sentinel-2"),
}

# Words that take a role only if no better one does, the highest last. W and Z are DJI's wide and
# zoom cameras. CT is the functional image beside MRI, and the anatomical one beside PET.
RELUCTANCE = {"w": 1, "z": 2, "ct": 1}

# Bands that go by a name, in their default order.
COLOUR_BANDS = ("red", "green", "blue", "nir", "coastal", "yellow", "rededge", "nir1", "nir2")
POLARISATIONS = ("VV", "VH", "HH", "HV")

# What satellite products hold besides bands: quality masks, angles, by-products and previews.
PRODUCT_EXTRAS = _words(
    "qa bqa gm msk scl cld snw saa sza vaa vza atran cdist drad emis emsd trad urad opacity aot "
    "udm wvp tci pvi thumb thumbnail preview browse"
)

PREVIEWS = _words(
    "browse preview previews quicklook quicklooks thumb thumbs thumbnail thumbnails icon"
)
PREVIEW_QUALIFIERS = _words("small medium large image images")

# Words that tell the frames of a stack apart, each row in the frames' order.
FRAME_SCALES = (
    ("near", "mid", "middle", "far"),
    ("left", "right"),
    ("foreground", "background"),
    ("under", "normal", "over"),
    ("low", "medium", "high"),
    ("dark", "bright"),
)

# What a frame folder may say besides which frame it holds: `source_1`, `A_jpg`, `near_focus`.
FRAME_NOUNS = _words(
    "source sources src input inputs frame frames image images img imgs focus focused "
    "exposure exposed jpg jpeg png tif tiff bmp"
)

# Parts of an archive that hold different scenes, even under equal file names.
SUBSETS = _words("train training test testing val valid validation day night")

RESULTS = _words("gt groundtruth truth expected fused result results output outputs")

LABELS = _words("label labels mask masks annotation annotations seg segmentation")
LABEL_QUALIFIERS = _words("gt semantic instance binary class")

SYSTEM_FOLDERS = _words("__macosx @eadir $recycle.bin")
