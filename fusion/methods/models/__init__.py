"""Model files: the bundled ones, and the safetensors format that all of them share."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from fusion.errors import SettingsError, unknown_name

FORMAT = 1
SUFFIX = ".safetensors"

# Gives the bytes at a location. Callers that know of object storage bring their own.
Reader = Callable[[str], bytes]


def read_local(path: str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None


def read_bundled(stem: str) -> bytes:
    return files(__name__).joinpath(stem + SUFFIX).read_bytes()


def is_bundled(stem: str) -> bool:
    return any(file.name == stem + SUFFIX for file in files(__name__).iterdir())


def require_model_file(kind: str, name: str, bundled: Iterable[str]) -> None:
    """Refuse what is neither a bundled name nor a model file, before anything is fetched."""
    if not name.endswith(SUFFIX):
        raise SettingsError(f"{unknown_name(kind, name, bundled)} (or a {SUFFIX} file)")


def encode(kind: str, tensors: Mapping[str, NDArray[Any]], recipe: str, **more: str) -> bytes:
    metadata = {"format": str(FORMAT), "kind": kind, "recipe": recipe, **more}
    return safetensors.numpy.save(dict(tensors), metadata)


def metadata_of(data: bytes) -> dict[str, str]:
    """safetensors gives it only for paths. In bytes, the JSON header follows its length."""
    with suppress(ValueError, AttributeError):  # `decode` tells what is wrong with such a file.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        return header.get("__metadata__") or {}
    return {}


def decode(kind: str, data: bytes, name: str) -> dict[str, NDArray[Any]]:
    """The tensors of a model file, once it is known to be whole and of the right kind."""
    try:
        tensors = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError) as error:
        raise SettingsError(f"{name}: not a readable safetensors file ({error})") from None
    metadata = metadata_of(data)
    if metadata.get("kind", kind) != kind:
        raise SettingsError(f"{name}: holds a {metadata['kind']}, not a {kind}")
    if metadata.get("format", str(FORMAT)) != str(FORMAT):
        raise SettingsError(
            f"{name}: has format {metadata['format']}, and this release reads format {FORMAT}: "
            "upgrade nightfuse"
        )
    return tensors
