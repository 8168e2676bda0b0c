"""Prints constraints that pin each library to the lower bound that the project declares."""

import re
import tomllib
from pathlib import Path

_EXTRAS = ("onnx", "sftp")  # gcs and azure need a newer fsspec, and are bound to their tested one.


def lower_bounds():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = (line for extra in _EXTRAS for line in project["optional-dependencies"][extra])
    bounds = {}
    for line in (*project["dependencies"], *extras):
        found = re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)(?:,<\d+)?", line)
        assert found, f"{line} has no lower bound"
        bounds[found[1]] = found[2]
    return bounds


if __name__ == "__main__":
    print(*(f"{name}=={bound}" for name, bound in lower_bounds().items()), sep="\n")
