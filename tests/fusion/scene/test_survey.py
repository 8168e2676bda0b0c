import numpy as np

import fusion
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE


class Recorder(fusion.Method):
    halo, lattice = 5, 4

    def survey(self, sample):
        self.overview, self.samples, self.origins = sample.overview(), sample.windows(), []
        return 0.2

    def fuse(self, window, context):
        self.origins.append(window.origin)
        return np.full(window.valid.shape, context)


def surveyed(shape, **options):
    method = Recorder(Recorder.Settings())
    scene = prepare_scene(INFRARED_VISIBLE, [np.zeros(shape, np.uint8)] * 2)
    return method, fuse_scene(scene, method, **options)


def test_a_small_scene_is_surveyed_whole_and_every_window_gets_the_context():
    method, fused = surveyed((30, 50), tile_side=32)
    assert method.overview.planes.shape == method.samples[0].planes.shape == (2, 30, 50)
    assert method.origins == [(0, 0), (0, 24)]
    assert (fused == 51).all()


def test_a_large_scene_is_surveyed_through_an_overview_and_a_lattice():
    method, _ = surveyed((1100, 4200))
    assert method.overview.planes.shape == (2, 550, 2100)
    assert method.overview.pixel_sizes == (0.5, 0.5)
    assert [window.planes.shape for window in method.samples] == [(2, 512, 512)] * 8
    assert method.samples[-1].origin == (825 - 256, 3675 - 256)
