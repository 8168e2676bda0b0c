"""Outputs of the first release stay current, and their cameras are used.

Commit ec49ccb made the zips from synthetic images, with the options below. Never make them anew.
Each folder of a zip is one case:

    in/        the archive
    out/       the output
    later/     sources of a scene that comes after an upgrade
    expected/  what ec49ccb then added to `out/fused/`

A later scene differs from the first in range and texture, so its own survey gives other pixels.
The runs of `staged-1.zip` were interrupted, as by Ctrl-C, once two tiles were staged.
"""

import io
import json
import os
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
import rasterio

from pipelines import fuse_archive, score_archive
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from support.images import read_rows
from support.nights import in_this_process

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CAMERA = {"camera": "gate/*", "metrics": "en"}
CLASSIC = ["average", "maximum", "hmsd", "hmsd-gf"]
SPARSE = ["sr", "asr", "gsr", "nnsr", "jsr", "gjsr", "rsr", "mrsr", "lp-sr", "coupled-sr"]
SHARPENING = ["gram-schmidt", "local-regression", "sparse-pansharpen"]
MODELS = "s3://stored-outputs/variants/models"

CAMERAS = {
    "default": {"camera": "{camera}/*"},
    "classic": CAMERA | {"method": [*CLASSIC, "aaf"]},
    "ifevip": CAMERA | {"method": "ifevip", "range": {"infrared": (7000, 7900)}},
    "sparse": CAMERA | {"method": SPARSE},
    "focus": CAMERA | {"task": "multi-focus", "method": ["focus-sr", "pooled-sr", "sr"]},
    "exposure": CAMERA | {"task": "multi-exposure", "method": ["exposure", "sr"]},
    "medical": CAMERA | {"task": "medical", "method": ["sr", "aaf"]},
    "radar": CAMERA | {"task": "sar-optical", "method": ["sr", "average"]},
    "pansharpen": CAMERA | {"task": "pansharpen", "method": SHARPENING},
    "band-files": {"task": "pansharpen", "camera": "*", "bands": "B4,B3,B2", "metrics": "none"},
    "found-shift": CAMERA | {"method": "average", "register": "shift"},
    "found-affine": CAMERA | {"method": "average", "register": "affine", "format": "jpeg"},
    "given-shift": CAMERA | {"method": "hmsd", "register": "2,-1", "range": {"infrared": (0, 9e3)}},
    "given-affine": CAMERA | {"method": "average", "register": "0.5,0.01,1,0,0.5,-1"},
    "reading": CAMERA
    | {
        "method": "maximum",
        "bands": {"visible": "3,2,1"},
        "nodata": {"infrared": float("nan"), "visible": 0},
        "format": "tiff",
    },
    "variants": CAMERA
    | {
        "set": {"max_atoms": 3},
        "variants": {
            "draft": {"method": "sr", "step": 4, "tolerance": 0.05, "rule": "weighted"},
            "own atoms": {"method": "sr", "dictionary": f"{MODELS}/dictionary.safetensors"},
            "own weights": {"method": "aaf", "weights": f"{MODELS}/aaf.safetensors"},
            "paper": {"method": "aaf", "weights": "paper"},
        },
    },
    "refreshed": CAMERA | {"method": "hmsd"},  # A second run had --refresh-cameras.
    "clip-camera": CAMERA | {"method": ["aaf", "hmsd"]},
}
WITHOUT_CAMERAS = {
    "stills": {},
    "clip": {},
    "lossy-clip": {"method": "average", "video_qp": 20, "metrics": "en"},
    "product": {"task": "pansharpen"},
}
AS_THEN = {"calibration": "fixed", "clock_offset": "ignore", "video_qp": 0, "video_steady": False}
ALSO_AS_THEN = {
    "default": {"method": "aaf"},
    "focus": {"set": {"remove_glow": False}},
    "pansharpen": {"set": {"calibrate": False}},
    "band-files": {"set": {"calibrate": False}},
}
"""The defaults that have changed since."""
STAGED = {
    "large": {"task": "pansharpen", "tile": 16, "metrics": "en", "set": {"calibrate": False}},
    "large-camera": CAMERA | {"method": "hmsd", "tile": 16},
    "long-clip": {"method": "aaf", "tile": 16, "metrics": "en"},
}


@pytest.fixture(autouse=True)
def without_ray():
    with in_this_process():
        yield


def fuse(case, options):
    return fuse_archive(case.locate("in"), case.locate("out"), gpus_per_worker=0, **options)


def files(case, folder):
    return Store.at(case.locate(folder)).list()


def pixels(case, key):
    data = io.BytesIO(case.read(key))
    if key.endswith(".mp4"):
        with av.open(data) as clip:  # They are grey, which ec49ccb tinted by rounding.
            return np.array([frame.to_ndarray(format="gray") for frame in clip.decode(video=0)])
    with rasterio.open(data) as raster:
        return raster.read()


def assert_as_expected(case):
    """But for rounding, which differs between processors and may tip a few patches."""
    expected = files(case, "expected")
    assert expected
    for key in expected:
        then, now = (pixels(case, f"{folder}/{key}") for folder in ("expected", "out/fused"))
        assert (now.shape, now.dtype) == (then.shape, then.dtype), key
        differences = np.abs(now.astype(float) - then)
        assert differences.mean() < 0.1, key


def assert_all_kept(summary, rows):
    """They are only checked."""
    assert (summary.fused, summary.failures, summary.warnings) == (0, [], [])
    assert summary.current + summary.scored == len(rows)
    for then, now in zip(rows, read_rows(summary.output), strict=True):
        assert {*then.pop("warnings")} <= {*now["warnings"]}
        assert SceneSpec.from_json(now["spec"]).keys == tuple(then["sources"])
        lasting = {key for key in then if then[key] is not None} - {"run", "fingerprint"}
        assert {key: now[key] for key in lasting} == {key: then[key] for key in lasting}


def deliver_later_scene(case):
    for key in files(case, "later"):
        case.publish(f"in/{key}", case.read(f"later/{key}"))


@pytest.mark.parametrize("name", WITHOUT_CAMERAS)
def test_results_are_current(unpack, name):
    case = unpack("outputs-1.zip", name)
    rows, results = read_rows(case.locate("out")), files(case, "out/fused")
    assert_all_kept(fuse(case, WITHOUT_CAMERAS[name]), rows)
    assert fuse(case, WITHOUT_CAMERAS[name]).current == len(rows)
    assert files(case, "out/fused") == results


@pytest.mark.parametrize("name", CAMERAS)
def test_a_cameras_results_are_current_and_a_new_scene_uses_its_survey(unpack, name, monkeypatch):
    # Every patch was coded then. Saying shortcut=false would be a new choice, and fuse all again.
    monkeypatch.setattr("fusion.methods.sparse.method.GROWING_ACTIVITIES", ())
    case = unpack("cameras-1.zip", name)
    rows, cameras = read_rows(case.locate("out")), files(case, "out/cameras")
    assert_all_kept(fuse(case, CAMERAS[name]), rows)

    deliver_later_scene(case)
    summary = fuse(case, CAMERAS[name] | AS_THEN | ALSO_AS_THEN.get(name, {}))
    assert (summary.current, summary.failures) == (len(rows), [])
    assert summary.fused == len(files(case, "expected"))
    assert files(case, "out/cameras") == cameras
    assert_as_expected(case)


@pytest.mark.parametrize(
    ("name", "label", "setting"),
    [
        ("default", "learned-pyramid", "weights"),
        ("focus", "focus-sr", "remove_glow"),
        ("band-files", "local-regression", "calibrate"),
    ],
)
def test_a_new_scene_gets_todays_defaults(unpack, name, label, setting):
    case = unpack("cameras-1.zip", name)
    old = {row["scene"] for row in read_rows(case.locate("out"))}
    deliver_later_scene(case)
    summary = fuse(case, CAMERAS[name])
    assert (summary.fused, summary.failures) == (len(files(case, "expected")), [])
    rows = [row for row in read_rows(summary.output) if row["scene"] not in old]
    assert json.loads(next(row for row in rows if row["label"] == label)["settings"])[setting]


def test_scores_of_another_tools_results_are_current(unpack):
    case = unpack("outputs-1.zip", "scores")
    rows = read_rows(case.locate("out"))
    places = map(case.locate, ("in", "theirs", "out"))
    assert_all_kept(score_archive(*places, range={"infrared": (7000, 8000)}), rows)


def test_results_in_a_folder_are_current(tmp_path):
    """There a file's version holds its time, which the zip keeps in each entry's comment."""
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "folder-1.zip") as stored:
        for entry in stored.infolist():
            os.utime(stored.extract(entry, tmp_path), ns=(int(entry.comment),) * 2)
    for record in (tmp_path / "out/runs").iterdir():
        record.write_text(record.read_text().replace("/archive/", f"{tmp_path}/"))
    rows = read_rows(str(tmp_path / "out"))
    assert_all_kept(fuse(Store.at(str(tmp_path)), CAMERA), rows)


@pytest.mark.parametrize("name", STAGED)
def test_a_scene_of_which_tiles_were_staged_is_finished(unpack, name):
    case = unpack("staged-1.zip", name)
    summary = fuse(case, STAGED[name] | AS_THEN)
    assert (summary.fused, summary.failures) == (1, [])
    assert not files(case, "out/staging")
    assert_as_expected(case)
