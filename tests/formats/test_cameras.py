"""A camera whose lens bends, as release 0.3 stores it. Never make the file anew."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from fusion.scene.scene import Alignment
from fusion.scene.survey import decode_survey


def test_a_stored_warp_puts_places_where_it_did():
    data = (Path(__file__).with_name("stored") / "camera-warp-3.safetensors").read_bytes()
    calibration = decode_survey(data, "", None).calibration
    assert calibration.alignment is Alignment.FOUND
    # That place is at (0.5, 0) on the lens, whose radius is 100 pixels and whose bend is 0.08.
    assert_allclose(calibration.transforms[0](np.array(260.0), np.array(120.0)), (131, 60))
