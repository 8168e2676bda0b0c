import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fusion.errors import SettingsError
from pipelines.archive.pairing import Pairing, pair_by_manifest

PAIR, STACK = ("infrared", "visible"), ("frame",)
KEYS = ["a/1.png", "b/1.png", "other.png"]
HEADER = "scene,infrared,visible\n"
EXPECTED = Pairing({"007": ("a/1.png", "b/1.png")}, {}, ["other.png"])


def read(text, roles=PAIR):
    return pair_by_manifest(KEYS, roles, text.encode(), "m.csv", "s3://bucket/archive/")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,a/1.png,b/1.png",
        "\ufeffScene;Infrared;VISIBLE\r\n007;a\\1.png;.\\b\\1.png\r\n;;\r\n",
        "visible\tnote\tscene\tinfrared\n\nb/1.png\tx, y\t007\t./a/1.png\n",
        'Survey, May\n\n scene , infrared , visible\n 007 , "a/1.png", b/1.png ,\n',
        HEADER + "007,s3://bucket/archive/a/1.png,b/1.png",
    ],
)
def test_csv_is_read_however_it_was_saved(text):
    assert read(text) == EXPECTED


def test_accents_match_the_listing_however_they_are_encoded():
    keys = ("e\u0301.png", "\u00e0.png")
    manifest = (HEADER + "e\u0301,\u00e9.png,a\u0300.png").encode()
    assert pair_by_manifest(keys, PAIR, manifest, "m.csv", "/data").scenes == {"\u00e9": keys}


def test_parquet_is_read_past_columns_of_other_types():
    file = io.BytesIO()
    columns = {"Scene": ["007"], "infrared": ["a/1.png"], "visible": ["b/1.png"], "box": [[1, 2]]}
    pq.write_table(pa.table(columns), file)
    assert pair_by_manifest(KEYS, PAIR, file.getvalue(), "m.parquet", "/data") == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "scene,frame\ns,c\nt,x\ns,b\nt,y\ns,a\n",
        "scene,frame10,frame1,frame2\ns,a,c,b\nt,,x,y\n",
    ],
)
def test_stacks_keep_their_order_and_their_missing_files(text):
    assert read(text, STACK).scenes == {"s": ("c", "b", "a"), "t": ("x", "y")}


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        ("", PAIR, "line 1: .* no 'scene' column"),
        ("scene,infrared\n", PAIR, "line 1: .* no 'visible' column"),
        ("scene,infrared,visible,Scene\n", PAIR, "line 1: .* more than one 'scene'"),
        (HEADER + "s,a,b\n\ns,c,d", PAIR, "line 4: scene 's' is already on line 2"),
        (HEADER + "../s,a,b", PAIR, "line 2: .* relative name"),
        (HEADER + "/s,a,b", PAIR, "line 2: .* relative name"),
        (HEADER + "s\0,a,b", PAIR, "line 2: .* relative name"),
        (HEADER + "s,a", PAIR, "line 2: the 'visible' cell is empty"),
        (HEADER + "s,a,a", PAIR, "line 2: .* twice"),
        (HEADER + "s,a,b,c", PAIR, "line 2: more cells"),
        (HEADER + 's,a,"b\nt,c,d', PAIR, "line 2: .* quote"),
        (HEADER + "s,../a,b", PAIR, "line 2: .* not inside"),
        (HEADER + "s,s3://bucket/archive2/a,b", PAIR, "line 2: .* not inside"),
        ("scene,frame\ns,a\n", STACK, "line 2: .* second frame"),
    ],
)
def test_malformed_manifest_is_refused_with_file_line_and_cause(text, roles, message):
    with pytest.raises(SettingsError, match=f"^m.csv, {message}"):
        read(text, roles)


@pytest.mark.parametrize(("name", "cause"), [("m.csv", "line 2: not UTF-8"), ("m.pq", "Parquet")])
def test_undecodable_manifest_is_refused(name, cause):
    with pytest.raises(SettingsError, match=cause):
        pair_by_manifest(KEYS, PAIR, (HEADER + "é,a,b").encode("cp1252"), name, "/data")


@pytest.mark.parametrize(
    "text",
    [
        "scene,visible,infrared,visible\ns,r,i,g\nt,rgb,j,\n",
        "scene,visible2,infrared,visible1\ns,g,i,r\nt,,j,rgb\n",
    ],
)
def test_repeated_or_numbered_columns_are_band_files(text):
    pairing = read(text)
    assert pairing.scenes == {"s": ("i", "r", "g"), "t": ("j", "rgb")}
    assert pairing.files_per_role == {"s": (1, 2)}
