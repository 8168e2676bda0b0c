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
        [0, 0, 0, 0, 0, 0, 0, 2],
        [51, 58, 70, 89, 63, 81, 94, 103],
        [165, 177, 195, 171, 201, 169, 191, 213],
        [255, 255, 255, 255, 255, 255, 255, 255],
    ]
    assert_allclose(next(method.fuse_frames([pair], context)).astype(int), pinned, atol=1)
