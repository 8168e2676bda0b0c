"""Adaptive sparse representation (Liu and Wang, 2015)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.method import DictionaryName
from fusion.methods.sparse.orientation import orientations
from fusion.methods.sparse.sr import SparseRepresentation


class Adaptive(SparseRepresentation):
    """Each place is coded on a small dictionary for the direction of its edges.

    The source whose patch varies most picks the dictionary for all.
    """

    class Settings(SparseRepresentation.Settings):
        dictionary: DictionaryName = "oriented"

    dictionary_kinds = ("oriented",)

    def pursue(self, signals: Floats, dictionary: Dictionary) -> Codes:
        own = signals[0]
        liveliest = np.einsum("snd,snd->sn", own, own).argmax(axis=0)
        chosen = orientations(own[liveliest, np.arange(len(liveliest))])
        codes = Codes.zeros(*signals.shape[:3], self.settings.max_atoms)
        for part in np.unique(chosen):
            places = np.flatnonzero(chosen == part)
            found = super().pursue(signals.take(places, axis=2), dictionary.parts[part])
            codes.atoms[:, :, places] = found.atoms + dictionary.part_starts[part]
            codes.coefficients[:, :, places] = found.coefficients
        return codes
