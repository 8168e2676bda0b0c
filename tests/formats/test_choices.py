"""An output of release 0.3 stays current, whatever becomes of the defaults that made it.

`night-3.zip` was made from synthetic images, with the options below. Never make it anew. It has a
named camera, stills without one, and a recorder.
"""

from pipelines import fuse_archive
from support.images import read_rows
from support.nights import in_this_process

OPTIONS = {"camera": "gate/*", "range": {"infrared": (0, 250)}, "video_qp": 30}


def test_no_result_is_fused_again(unpack):
    place = unpack("night-3.zip", "night")
    images, rows = place.list("out/fused"), read_rows(place.locate("out"))
    with in_this_process():
        summary = fuse_archive(place.locate("in"), place.locate("out"), **OPTIONS)
    assert (summary.current + summary.scored, summary.failures) == (len(rows), [])
    assert place.list("out/fused") == images
