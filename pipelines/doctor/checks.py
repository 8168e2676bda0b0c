"""What a machine must have. Each check gives what it found, or raises with what to mend."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import NamedTuple

from fusion._support.gpu import torch_problem
from pipelines.cluster.nodes import product_version
from pipelines.doctor.rights import Locations
from pipelines.errors import ClusterError, describe

_LEAST_SCRATCH_BYTES = 10**9
_DECIDE_PIXELS = ("av", "numba", "numpy", "pillow", "rasterio", "scipy", "torch")
_CODECS = {
    "av": {
        "H.264 reading": "h264:r",
        "H.265 reading": "hevc:r",
        "H.264 writing": "libx264:w",
        "AAC writing": "aac:w",
    },
    "rasterio": {"GeoTIFF": "GTiff", "JPEG 2000": "JP2OpenJPEG"},
    "pillow": {"JPEG": "jpg", "PNG": "zlib", "WebP": "webp"},
}


class Finding(NamedTuple):
    topic: str
    is_fine: bool
    text: str


def attempt(topic: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(topic, True, check())
    except Exception as error:
        return Finding(topic, False, describe(error))


def _versions() -> dict[str, str]:
    """A library's build, as in `2.13.0+cpu`, may differ between nodes."""
    libraries = {name: version(name).partition("+")[0] for name in _DECIDE_PIXELS}
    return {"nightfuse": product_version()} | libraries


@dataclass(frozen=True)
class Examination:
    """Made on the driver, and carried out anywhere."""

    locations: Locations | None
    versions: dict[str, str] = field(default_factory=_versions)

    def of_this_machine(self) -> list[Finding]:
        checks = {"version": self._version, "codecs": _codecs, "scratch": _scratch}
        if self.locations:
            checks |= {"input": self.locations.try_input, "output": self.locations.try_output}
        return [attempt(topic, check) for topic, check in checks.items()]

    def of_node(self, gpus: float) -> list[Finding]:
        return [*self.of_this_machine(), attempt("GPU", lambda: _gpus(gpus))]

    def _version(self) -> str:
        own = _versions()
        if other := [name for name in own if own[name] != self.versions[name]]:
            pairs = (
                f"{name} is {own[name]}, and the driver's {self.versions[name]}" for name in other
            )
            raise ClusterError(f"{'; '.join(pairs)}: install the same everywhere")
        return f"nightfuse {own['nightfuse']}"


def _codecs() -> str:
    needed = [(library, *codec) for library, own in _CODECS.items() for codec in own.items()]
    if missing := [(library, title) for library, title, name in needed if not _has(library, name)]:
        lacks = ", ".join(f"{library} lacks {title}" for library, title in missing)
        raise ClusterError(f"{lacks}: install the wheel from PyPI, which has it")
    return ", ".join(title for _, title, _ in needed)


def _has(library: str, codec: str) -> bool:
    import av
    import PIL.features
    import rasterio

    if library == "pillow":
        return bool(PIL.features.check(codec))
    if library == "rasterio":
        with rasterio.Env() as gdal:
            return codec in gdal.drivers()
    name, _, mode = codec.partition(":")
    try:
        return bool(av.Codec(name, "w" if mode == "w" else "r"))
    except ValueError:
        return False


def _scratch() -> str:
    folder = tempfile.gettempdir()  # It has written a file there.
    free = shutil.disk_usage(folder).free
    found = f"{free / 1e9:,.1f} GB free in {folder}"
    if free < _LEAST_SCRATCH_BYTES:
        raise ClusterError(f"only {found}: enlarge that disk, or set $TMPDIR")
    return found


def _gpus(count: float) -> str:
    if not count:
        return "Ray lists none"
    if problem := torch_problem():
        raise ClusterError(f"Ray lists {count:g}, but {problem}")
    import torch

    return f"{count:g} of {torch.cuda.get_device_name()}"
