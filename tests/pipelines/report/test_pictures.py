"""The gallery of real runs: sources and results must look and lie alike."""

import io
import re

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from fusion.sources.display import Stretch, jpeg_within
from fusion.sources.ranges import Range
from fusion.sources.source import Pixels
from pipelines import formats, fuse_archive, score_archive
from pipelines.formats.picture import Band, Reading
from pipelines.report import write_report
from pipelines.report.pictures import overviews, views
from pipelines.report.pictures.reopening import Reopener
from pipelines.storage import Store
from support.images import encoded, psnr, read_rows, texture
from support.rasters import fuse_files, landscape, write_raster
from support.recorder import BODY, Sensor, walker_at


def decoded(jpeg, mode="L"):
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert(mode))


def pictures(store, markup, mode="L"):
    found = re.findall(r'<img src="(.*?)" alt="(.*?)"', markup)
    return {name: decoded(store.read(key), mode) for key, name in found}


def exhibits(output):
    """The pictures of each, in grey, by name."""
    page = Store.at(output).read("report.html").decode()
    assert "not shown" not in page
    return [pictures(Store.at(output), part) for part in page.split('class="exhibit"')[1:]]


def test_sources_are_shown_as_the_run_read_and_aligned_them(bucket):
    visible, archive = texture(), Store.at(f"{bucket}/in")
    counts = 7000 + 2 * np.roll(visible, 6, axis=1).astype(np.uint16)
    archive.publish("ir/a.png", encoded(counts))
    archive.publish("vis/a.png", encoded(visible))
    archive.beside(f"{bucket}/theirs").publish("a.png", encoded(255 - visible))
    reading = {"range": {"infrared": (7000, 7510)}, "register": "6,0"}

    fuse_archive(archive.url, f"{bucket}/out", method="average", **reading)
    score_archive(archive.url, f"{bucket}/theirs", f"{bucket}/out", **reading)

    [shown], inner = exhibits(f"{bucket}/out"), np.s_[:, 8:-8]
    assert list(shown) == ["infrared", "visible", "theirs", "average"]
    for name, picture in (shown | {"theirs": 255 - shown["theirs"]}).items():
        assert psnr(picture[inner], visible[inner]) > 35, name


def test_sources_that_the_run_did_not_move_are_not_searched_again(tmp_path, monkeypatch):
    archive, output = Store.at(tmp_path / "in"), Store.at(tmp_path / "out")
    for seed, role in enumerate(("ir", "vis")):
        archive.publish(f"{role}/a.png", encoded(texture(160, 200, seed)))
    fuse_archive(archive.url, output.url, method="average")
    output.delete_all([key for key in output.list() if key.startswith("report")])
    monkeypatch.delattr("fusion.scene.lining_up.lined_up")

    write_report(output)

    [shown] = exhibits(output.url)
    assert psnr(shown["infrared"], texture(160, 200, 0)) > 30


def test_a_large_raster_is_shown_reduced_and_in_detail(output, tmp_path, monkeypatch):
    pan, bands = landscape(256)
    files = (
        write_raster(tmp_path / "in/pan/a.tif", pan, 15),
        write_raster(tmp_path / "in/ms/a.tif", bands),
    )
    fuse_files(*files, flags=["--method", "gram-schmidt"])[0].close()
    facts = {"sources": ["pan/a.tif", "ms/a.tif"], "output": str(tmp_path / "in/pan/fused.tif")}
    row = output.row("a", "gram-schmidt", task="pansharpen", width=256, height=256, **facts)
    output.run([row], task="pansharpen")
    output.page()
    [full] = exhibits(tmp_path / "out")
    for name, value in {"SIDE": 100, "_DETAIL_FROM_SIDE": 192, "_LARGE_PIXELS": 100**2}.items():
        monkeypatch.setattr(views, name, value)
    monkeypatch.setattr(views, "_DETAIL_SHAPE", (64, 96))
    monkeypatch.setattr(formats, "_MOST_BYTES_FETCHED_WHOLE", 0)
    # The bands are held in memory, and the pan band is not.
    monkeypatch.setattr(Reading, "most_values_held", bands.size)

    write_report(output.store)

    whole, detail = exhibits(tmp_path / "out")
    assert list(whole) == list(detail) == ["pan", "multispectral", "gram-schmidt"]
    for name, picture in full.items():
        reduced = cv2.resize(picture, (100, 100), interpolation=cv2.INTER_AREA)
        assert np.corrcoef(whole[name].ravel(), reduced.ravel())[0, 1] > 0.97, name
        assert np.corrcoef(detail[name].ravel(), picture[96:160, 80:176].ravel())[0, 1] > 0.97, name

    monkeypatch.setattr(overviews, "MOST_PIXELS_READ", 200**2)
    write_report(output.store)
    assert "pan/a.tif has no overviews" in output.page()


def test_clips_are_shown_by_their_first_frames(output):
    for store, key in ((output.input, "a.mkv"), (output.store, "fused/a.mkv")):
        with av.open(store.locate(key), "w") as container:
            stream = container.add_stream("ffv1", 30, width=80, height=64, pix_fmt="gray")
            for seed in range(3):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(texture(seed=seed), "gray")))
            container.mux(stream.encode())
    output.run([output.row("a", sources=["a.mkv", "a.mkv"], output="fused/a.mkv")])

    output.page()

    [shown] = exhibits(output.store.url)
    assert [psnr(picture, texture(seed=0)) > 35 for picture in shown.values()] == [True] * 3


def test_clips_whose_clocks_differ_are_shown_at_one_moment(tmp_path):
    Sensor("visible", "gate_visible_%Y%m%d%H%M%S.mp4").record(tmp_path / "in", 0, 4, count=2)
    thermal = Sensor("infrared", "gate_thermal_%Y%m%d%H%M%S.mp4", ahead=1)
    thermal.record(tmp_path / "in", 1, 2, count=1)
    options = {"method": "maximum", "metrics": "none", "clock_offset": {"infrared": 1}}

    fuse_archive(tmp_path / "in", tmp_path / "out", **options)

    store = Store.at(tmp_path / "out")
    _, covered, alone = store.read("report.html").decode().split('class="exhibit"')
    assert (list(pictures(store, alone)), "only its visible" in alone) == (["maximum"], True)
    assert "2 scenes of gate are doubtful</h1>" in store.read("report.html").decode()
    shown = pictures(store, covered)
    walkers = [
        np.flatnonzero(picture[BODY].mean(axis=0) > 180).mean() for picture in shown.values()
    ]
    assert walkers == pytest.approx([walker_at(1)] * 3, abs=2.5)  # A frame; a second is 28.


def test_each_doubt_comes_first_with_a_picture_that_shows_it(output):
    square = np.full((64, 80), 60, np.uint8)
    square[20:44, 20:40] = 255
    output.input.publish("square.png", encoded(square))
    output.input.publish("shifted.png", encoded(np.roll(square, 10, axis=1)))
    squares, camera = {"sources": ["square.png", "shifted.png"]}, {"camera": "gate"}
    output.run(
        [
            output.row("a", doubts=["misaligned", "clipped"], offset_px=10.0, **squares),
            output.row(
                "b9", doubts=[], pixel_hashes=[1, 2], sources=["square.png", "vis.png"], **camera
            ),
            output.row("b10", doubts=["frozen"], pixel_hashes=[3, 2], **camera),
        ]
    )

    page = output.page()

    assert re.findall('<section id="(\\w+)"', page)[:2] == ["outcome", "doubts"]
    assert re.search("do not line up .* matching points.* by 10.0 pixels", output.text("doubts"))
    shown = pictures(output.store, page.partition('<section id="nights"')[0], "RGB")
    [edges] = (picture for caption, picture in shown.items() if caption.startswith("Edges"))
    redness = edges[32, :, 0].astype(int) - edges[32, :, 1]
    assert redness[20] > 100 > -100 > redness[30]
    marked = shown["infrared: red above its range, blue below"]
    assert [marked[32, 30], marked[5, 5]] == pytest.approx(
        np.array([(255, 40, 40), [60] * 3]), abs=9
    )
    assert (shown["visible in b9"] == shown["visible in this scene: the same pixels"]).all()


def test_named_bands_are_shown_in_true_colour():
    pixels = Pixels(np.tile(np.uint8([10, 20, 30, 40]), (2, 2, 1)), None)
    bands = [Band(name=name) for name in ("B02", "B03", "B04", "B08")]

    assert Stretch.of(pixels, Range(0, 255), bands).show(pixels)[0, 0].tolist() == [30, 20, 10]


def test_clouds_do_not_leave_the_ground_black():
    counts = 1000 + 10 * texture().astype(np.uint16)[..., None]
    counts[:8] = 20_000
    pixels = Pixels(counts, None)

    assert np.median(Stretch.of(pixels, None).show(pixels)) == pytest.approx(0.3 * 255, abs=2)


def test_a_picture_is_made_smaller_until_it_fits_its_share_of_the_page():
    noise = np.random.default_rng(0).integers(0, 256, (300, 600, 3), np.uint8)

    jpeg = jpeg_within(noise, most_bytes=30_000)

    rows, cols = decoded(jpeg).shape
    assert 15_000 < len(jpeg) <= 30_000
    assert cols / rows == pytest.approx(2, rel=0.02)


def test_band_files_are_grouped_as_the_run_grouped_them(tmp_path):
    fine, coarse = landscape(64)
    for band in ("B02", "B03", "B04", "B08", "B05", "B11"):
        is_fine = band not in ("B05", "B11")
        pixels, size = (fine, 10) if is_fine else (coarse[..., 0], 20)
        write_raster(tmp_path / f"in/T33UUP_20260601T100031_{band}.tif", pixels, size)
    fuse_archive(tmp_path / "in", tmp_path / "out", task="pansharpen", metrics="none")
    [row] = read_rows(tmp_path / "out")
    sources = Reopener(Store.at(tmp_path / "out"), [], Store.at(tmp_path / "in")).sources(row)
    assert [source.bands for source in sources.scene.originals] == [4, 2]


def test_sources_that_score_aligned_are_shown_aligned(tmp_path):
    visible, archive = texture(160, 200), Store.at(tmp_path / "in")
    archive.publish("ir/a.png", encoded(np.roll(visible, 9, axis=1)))
    archive.publish("vis/a.png", encoded(visible))
    Store.at(tmp_path / "theirs").publish("a.png", encoded(visible))

    score_archive(archive.url, tmp_path / "theirs", tmp_path / "out", register="auto")

    [shown], inner = exhibits(tmp_path / "out"), np.s_[8:-8, 16:-16]
    assert psnr(shown["infrared"][inner], visible[inner]) > 25
