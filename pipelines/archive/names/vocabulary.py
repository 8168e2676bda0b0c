"""The words that layouts are recognised by, in lower case."""

from pipelines.readers import readers


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROLE_WORDS = {
    "infrared": "infrared ir inf infra thermal therm th tir lwir mwir swir nir lw t",
    "visible": "visible vis vi visual rgb color colour optical eo vl v",
    "anatomical": "anatomical anatomic anat mri mr ct",
    "functional": "functional func pet spect fdg ct",
    "pan": "pan panchromatic panchro",
    "multispectral": "multispectral multi ms mul mss msi lrms xs rgb",
    "sar": "sar radar",
    "optical": "optical opt rgb eo msi",
}
ROLE_ALIASES = {
    role: _words(usual).union(*(r.role_words.get(role, "").split() for r in readers().values()))
    for role, usual in _ROLE_WORDS.items()
}

# Words that take a role only if no better one does, the highest last. W and Z are wide and zoom
# cameras. CT is the functional image beside MRI, and the anatomical one beside PET.
RELUCTANCE = {"w": 1, "wide": 1, "z": 2, "zoom": 2, "radiometric": 1, "ct": 1}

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
