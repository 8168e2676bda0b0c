"""Fusion with super-resolution (Yin, Li and Fang, 2013)."""

from fusion.errors import SettingsError
from fusion.method import Plane, Window
from fusion.methods import models
from fusion.methods.sparse.method import DictionaryName, SparseContext
from fusion.methods.sparse.resampling import SCALE, enlarge
from fusion.methods.sparse.sr import SparseRepresentation

_BICUBIC_RADIUS = 2


class Coupled(SparseRepresentation):
    """Enlarged patches are coded on blurred atoms and rebuilt from sharp ones, at twice the size.

    `step` counts pixels of the result.
    """

    class Settings(SparseRepresentation.Settings):
        dictionary: DictionaryName = "coupled"

    dictionary_kinds = ("coupled",)
    scale = SCALE

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings, read_model)
        if settings.rule == "map":
            raise SettingsError("rule=map copies pixels, so coupled-sr could not sharpen them")
        self.halo = self.halo // SCALE + _BICUBIC_RADIUS

    def fuse(self, window: Window, context: SparseContext | None) -> Plane:
        return self.fuse_planes(enlarge(window.planes), context)
