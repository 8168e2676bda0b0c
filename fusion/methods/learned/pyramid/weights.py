"""The network's shape, and its model files."""

from fusion.methods import models
from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.pyramid.mixing import ANSWERS, CUES

FILES = WeightsFiles("learned-pyramid", "learned pyramid", bundled=("tuned",))

_WIDTH = 16
LAYERS = {
    "fine_in": (_WIDTH, CUES, 3, 3),
    "coarse_in": (_WIDTH, _WIDTH, 3, 3),
    "coarse_out": (_WIDTH, _WIDTH, 3, 3),
    "fine_out": (_WIDTH, _WIDTH, 1, 1),
    "answer": (ANSWERS, _WIDTH, 1, 1),
}
"""Each convolution's outputs, inputs, rows and columns."""


def load_weights(name: str, read_model: models.Reader = models.read_local) -> Arrays:
    arrays = FILES.read(name, read_model)
    wanted = {
        f"{layer}.{part}": shape[:axes]
        for layer, shape in LAYERS.items()
        for part, axes in (("weight", 4), ("bias", 1))
    }
    if {key: array.shape for key, array in arrays.items()} != wanted:
        raise FILES.misfit(name, ValueError("its layers have other names or shapes"))
    return arrays
