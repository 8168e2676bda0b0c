"""Models and camera surveys of `learned-pyramid` keep working. The files are never made again."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from fusion.catalogue import create_method
from fusion.scene.survey import decode_survey
from fusion.tasks import INFRARED_VISIBLE

MODEL = Path(__file__).parent / "stored/learned-pyramid-model-1.safetensors"
CAMERA = MODEL.with_name("learned-pyramid-camera-1.safetensors")


def test_a_stored_model_and_survey_give_the_pixels_that_they_always_gave():
    method = create_method("learned-pyramid", INFRARED_VISIBLE, {"weights": str(MODEL)})
    context = decode_survey(CAMERA.read_bytes(), "camera", method).context
    rows, cols = np.mgrid[:4, :8]
    pair = [(rows * 80).astype("u1"), (cols * (rows * 37 + 30) % 256).astype("u1")]
    pinned = [
        [0, 0, 0, 0, 0, 0, 0, 0],
        [50, 54, 62, 73, 62, 72, 79, 83],
        [144, 152, 163, 152, 171, 159, 171, 179],
        [238, 242, 239, 247, 247, 252, 251, 254],
    ]
    assert_allclose(next(method.fuse_frames([pair], context)).astype(int), pinned, atol=1)
