import cv2
import numpy as np
import pytest


@pytest.fixture
def make_scene():
    """Build textured sources with flat and saturated areas, and a noisy blend of them."""

    def make(rows=150, cols=290, sources=2):
        rng = np.random.default_rng(7)

        def texture():
            coarse = cv2.GaussianBlur(rng.normal(size=(rows, cols)), (0, 0), 4)
            return (110 + 900 * coarse + rng.normal(0, 4, (rows, cols))).clip(0, 255)

        planes = [texture() for _ in range(sources)]
        fused = 0.6 * np.max(planes, axis=0) + 0.4 * planes[0] + rng.normal(0, 2, (rows, cols))
        planes[0][: rows // 4, : cols // 4] = 255
        planes[-1][rows // 8 : rows // 3, : cols // 3] = 40
        fused[: rows // 6, : cols // 2] = 254
        return [plane.astype(np.uint8) for plane in planes], fused.clip(0, 255).astype(np.uint8)

    return make
