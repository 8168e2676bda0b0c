"""An archive with its output, run night after night."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from pipelines import fuse_archive
from pipelines.fuse import job
from pipelines.plan import corrections
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import encoded, read_image, read_rows, texture, write_pairs
from support.servers import CHECKOUT

_OF_ONE_RUN = ("run", "seconds", "output_version", "recipe")  # That names the metrics of its night.


@contextmanager
def in_this_process():
    """Runs need no Ray and write no report, and so take milliseconds."""

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NIGHTFUSE_EXECUTOR", "inline")
        patch.setattr(job, "_report", lambda *_: None)
        yield


@contextmanager
def correcting(matches):
    """With one more correction, as the next release would have."""
    added = corrections.Correction(corrections.present_revision() + 1, "it was wrong", matches)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corrections, "CORRECTIONS", [*corrections.CORRECTIONS, added])
        yield


class Night:
    """`options` hold for every run, unless a run has its own."""

    def __init__(self, place, scenes="abc", **options):
        self.input, self.output = write_pairs(f"{place}/in", scenes), Store.at(f"{place}/out")
        self.options = options

    def run(self, **options):
        self.summary = fuse_archive(self.input.url, self.output.url, **self.options | options)
        return self.summary

    def command(self, *flags):
        """A run from the command line, in this process."""
        usual = (f"--{name}={value}" for name, value in self.options.items())
        return nightfuse("fuse", self.input.url, self.output.url, *usual, *flags)

    def redone(self, **options):
        run = self.run(**options).run
        return [f"{row['label']}/{row['scene']}" for row in self.rows() if row["run"] == run]

    @contextmanager
    def driver(self, *flags, **environment):
        """A run in a process of its own. It must start its own workers, so it takes only one."""
        flags += ("--workers=1", *(f"--{name}={value}" for name, value in self.options.items()))
        with subprocess.Popen(
            [sys.executable, "jobs/fuse_archive.py", self.input.url, self.output.url, *flags],
            cwd=CHECKOUT,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def rows(self):
        return read_rows(self.output.url)

    def records(self):
        keys = sorted(key for key in self.output.list("runs") if key.endswith(".json"))
        return [json.loads(self.output.read(key)) for key in keys]

    def assert_like_a_fresh_run(self, **options):
        fresh = Store.at(f"{self.output.url}-fresh")
        with in_this_process():
            fuse_archive(self.input.url, fresh.url, **self.options | options)
        assert content_of(self.output) == content_of(fresh)
        listing = self.output.list()
        assert all(row["output_version"] == listing[row["output"]].version for row in self.rows())


def content_of(output):
    """The rows, pixels and other files of an output, less what tells one run from another."""
    keys = [
        key for key in output.list() if not key.startswith(("runs/", "history/", "report.html"))
    ]
    return (
        [row | dict.fromkeys(_OF_ONE_RUN) for row in read_rows(output.url)],
        {key: key[:6] == "fused/" and read_image(output.locate(key)).tobytes() for key in keys},
    )


def write_scenes(root, names):
    """For a name `gate/a`, the small files `gate/ir/a.png` and `gate/vis/a.png`."""
    for seed, name in enumerate(names):
        for role in ("ir", "vis"):
            file = Path(root, name).parent / role / f"{Path(name).name}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(encoded(texture(24, 24, seed)))
