"""Models and camera surveys of `learned-pyramid` keep working. The files are never made again."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from fusion.catalogue import create_method
from fusion.scene.survey import decode_survey
from fusion.tasks import INFRARED_VISIBLE

MODEL = Path(__file__).parent / "stored/learned-pyramid-model-1.safetensors"
CAMERA = MODEL.with_name("learned-pyramid-camera-1.safetensors")


def test_a_stored_model_and_survey_give_the_pixels_of_the_present_look():
    method = create_method("learned-pyramid", INFRARED_VISIBLE, {"weights": str(MODEL)})
    context = decode_survey(CAMERA.read_bytes(), "camera", method).context
    rows, cols = np.mgrid[:4, :8]
    pair = [(rows * 80).astype("u1"), (cols * (rows * 37 + 30) % 256).astype("u1")]
    pinned = [
        [0, 0, 0, 0, 0, 1, 0, 3],
        [36, 54, 74, 107, 28, 61, 82, 97],
        [126, 161, 198, 123, 182, 109, 152, 188],
        [208, 244, 193, 241, 206, 254, 212, 255],
    ]
    assert_allclose(next(method.fuse_frames([pair], context)).astype(int), pinned, atol=1)
