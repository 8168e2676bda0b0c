"""Files of weights: safetensors with a checksum, so that a flipped bit is noticed."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.errors import SettingsError
from fusion.methods import models

Arrays = dict[str, NDArray[Any]]
"""By the names that the PyTorch network gives them."""

_CHECKSUM = "sha256"


class WeightsFiles(NamedTuple):
    """The model files of one method."""

    method: str
    network: str
    """Its name in messages and files: that of the method, but for case and spaces."""
    bundled: tuple[str, ...]
    """Each is `fusion/methods/models/METHOD-NAME.safetensors`."""

    @property
    def kind(self) -> str:
        return f"set of {self.network} weights"

    def fetch(self, name: str, read_model: models.Reader = models.read_local) -> bytes:
        """A bundled model by name, or a file that `train` or `tune` wrote."""
        if name in self.bundled:
            return models.read_bundled(f"{self.method}-{name}")
        models.require_model_file("weights", name, self.bundled)
        return read_model(name)

    def read(self, name: str, read_model: models.Reader = models.read_local) -> Arrays:
        arrays = decode_checked(self.kind, self.fetch(name, read_model), name)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise SettingsError(f"{name}: some weights are not finite")
        return arrays

    def misfit(self, name: str, error: Exception) -> SettingsError:
        problem = " ".join(str(error).split())[:160]
        return SettingsError(f"{name}: does not fit the {self.network} network ({problem})")


def encode_checked(kind: str, arrays: Arrays, settings: str, **metadata: str) -> bytes:
    return models.encode(kind, arrays | {_CHECKSUM: _checksum(arrays)}, settings, **metadata)


def decode_checked(kind: str, data: bytes, name: str) -> Arrays:
    arrays = models.decode(kind, data, name)
    if _CHECKSUM not in arrays:
        raise SettingsError(f"{name}: not a {kind} that nightfuse wrote")
    if not np.array_equal(arrays.pop(_CHECKSUM), _checksum(arrays)):
        raise SettingsError(f"{name}: damaged, as its checksum does not match")
    return arrays


def digest_of(arrays: Arrays) -> str:
    return _checksum(arrays).tobytes().hex()


def _checksum(arrays: Arrays) -> NDArray[np.uint8]:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
