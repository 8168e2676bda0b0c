"""An output of release 0.2 stays current, and goes on with its dated surveys and its claims.

`night-2.zip` was made from synthetic images, with the options below. Never make it anew. The gate's
thermal camera drifts at its third still, the yard is a recorder, and the last run was interrupted
once it had published the gate's fifth still, whose source has since changed. In `spans`, a clip of
80 frames was interrupted when the first of its three spans was staged.
"""

import io

import av

from pipelines import fuse_archive
from pipelines.plan import corrections
from support.images import read_rows
from support.nights import in_this_process

OPTIONS = {
    "camera": "{camera}/2026*",
    "cameras": {"gate": {"register": [1, 0]}},
    "metrics": "en",
}


def test_only_the_interrupted_scene_is_fused_and_with_the_survey_of_its_date(unpack, monkeypatch):
    # The correction of the default method's look would fuse them all.
    others = [each for each in corrections.CORRECTIONS if "warm bodies" not in each.reason]
    monkeypatch.setattr(corrections, "CORRECTIONS", others)
    place = unpack("night-2.zip", "night")
    with in_this_process():
        summary = fuse_archive(place.locate("in"), place.locate("out"), **OPTIONS)
    assert (summary.scored, summary.fused, summary.failures, summary.warnings) == (6, 1, [], [])
    rows = [row for row in read_rows(place.locate("out")) if row["camera"] == "gate"]
    surveys = [row["fingerprint"].rpartition("-")[2] for row in rows]
    assert surveys[0] == surveys[1] != surveys[2] == surveys[3] == surveys[4]
    assert set(summary.deliveries) == {"gate", "yard"}


def test_a_clip_of_which_a_span_was_staged_is_finished(unpack):
    place = unpack("night-2.zip", "spans")
    options = {"tile": 16, "video_qp": 0, "metrics": "en"}
    with in_this_process():
        summary = fuse_archive(place.locate("in"), place.locate("out"), **options)
    assert (summary.fused, summary.failures) == (1, [])
    assert not place.list("out/staging")
    [row] = read_rows(place.locate("out"))
    with av.open(io.BytesIO(place.read(f"out/{row['output']}"))) as clip:
        assert len(list(clip.decode(video=0))) == 80
