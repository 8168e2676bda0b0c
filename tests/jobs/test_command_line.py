import re
import shutil

import pytest
import typer
from numpy.testing import assert_array_equal

import fusion
from jobs.app import app
from support.commands import assert_refused, execute, nightfuse
from support.images import read_image, write_pairs
from support.servers import free_port


@pytest.fixture
def archive(tmp_path):
    return write_pairs(tmp_path / "in")


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--bogus"], "--bogus"),
        (["--limit", "few"], "--limit"),
        (["--workers", "0"], "workers"),
        (["--task", "multifocus"], "did you mean 'multi-focus'"),
        (["--method", "sr", "--set", "stpe=1"], "did you mean 'step'"),
        (["--method", "sr", "--set", "step=0"], "step='0'"),
        (["--method", "sr", "--set", "dictionary=gone.safetensors"], "gone.safetensors"),
        (["--set", "step"], "--set step"),
        (["--metrics", "qg"], "did you mean 'q_g'"),
        (["--format", "gif"], "format"),
        (["--range", "infrared=1"], "LOW:HIGH"),
        (["--only", "z*"], "no scene matches"),
        (["--source", "infrared=ir/{scene}.png"], "visible"),
        (["--manifest", "gone.csv"], "gone.csv"),
        (["--config", "gone.toml"], "gone.toml"),
    ],
)
def test_a_wrong_option_gets_one_line_and_writes_nothing(archive, tmp_path, flags, fragment):
    assert_refused(nightfuse("fuse", archive.url, tmp_path / "out", *flags), fragment)
    assert not (tmp_path / "out").exists()


def options_in(text):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, flags=re.MULTILINE)


@pytest.mark.parametrize(
    "command", typer.main.get_command(app).commands.values(), ids=lambda c: c.name
)
def test_help_shows_at_most_20_options_and_help_all_the_rest(command):
    short, whole = (nightfuse(command.name, flag) for flag in ("--help", "--help-all"))
    declared = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
    assert short.returncode == whole.returncode == 0
    assert ("--help-all" in short.stdout) == (short.stdout != whole.stdout)
    assert len(options_in(short.stdout)) <= 20
    assert sorted(options_in(whole.stdout)) == sorted(declared)


def test_a_wrong_path_gets_one_line(archive, tmp_path):
    assert_refused(nightfuse("fuse", tmp_path / "gone", tmp_path / "out"), tmp_path / "gone")
    assert_refused(nightfuse("fuse", archive.url), "output is not given")
    assert_refused(nightfuse("fuse", archive.url, archive.locate("out")), "never written to")
    assert_refused(nightfuse("fuse", archive.url, __file__), __file__)
    assert_refused(nightfuse("fuse", "s4://in", tmp_path / "out"), "s4")


def test_a_wrong_bucket_or_endpoint_gets_one_line(archive, bucket, tmp_path, monkeypatch):
    assert_refused(nightfuse("fuse", "s3://gone/in", tmp_path / "out"), "s3://gone/in")
    assert_refused(nightfuse("fuse", archive.url, "s3://gone/out"), "s3://gone/out", "bucket")
    assert_refused(nightfuse("fuse", archive.url, "s3://gone/out", "--dry-run"), "bucket")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert_refused(nightfuse("fuse", bucket, tmp_path / "out"), bucket, "connect")


@pytest.mark.skipif(not shutil.which("minio"), reason="moto takes any credentials")
def test_wrong_credentials_get_one_line_without_the_secret(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2-hunter2")
    result = nightfuse("fuse", bucket, tmp_path / "out")
    assert_refused(result, bucket, "signature")
    assert "hunter2" not in result.stderr


def test_more_workers_than_the_cluster_has_get_one_line(archive, tmp_path, connected):
    result = nightfuse("fuse", archive.url, tmp_path / "out", "--workers", 64, "--wait", 0.1)
    assert_refused(result, "64 worker", "room for 2")


def test_a_dry_run_shows_what_is_paired_unpaired_and_stale(archive, tmp_path):
    archive.delete("vis/c.png")
    archive.publish("Thumbs.db", b"")
    shown = nightfuse("fuse", archive.url, tmp_path / "out", "--method", "sr", "--dry-run").stdout
    assert "2 infrared-visible scenes paired, 1 file unpaired, 1 ignored" in shown
    assert "a [sr]: new (ir/a.png, vis/a.png)" in shown
    assert "  ir/c.png: " in shown


def test_scene_writes_what_the_library_gives(archive, tmp_path):
    sources = [archive.locate("ir/a.png"), archive.locate("vis/a.png")]
    target = tmp_path / "new/a.png"
    result = nightfuse("scene", *sources, "-o", target, "--method", "sr", "--set", "step=4")
    expected = fusion.fuse([*map(read_image, sources)], method="sr", step=4)
    assert_array_equal(read_image(target), expected)
    assert "q_g" in result.stdout
    assert_refused(nightfuse("scene", *sources, "-o", sources[1]), "never written to")
    assert_refused(nightfuse("scene", *sources, "-o", tmp_path / "a.gif"), ".png")
    assert_refused(nightfuse("scene", sources[0], __file__, "-o", target), __file__)


def test_another_package_adds_a_method(tmp_path):
    (tmp_path / "darkest.py").write_text(
        "import fusion\n"
        "class Darkest(fusion.Method):\n"
        "    'The darkest source.'\n"
        "    def fuse(self, window, context): return window.planes.min(axis=0)\n"
    )
    metadata = tmp_path / "darkest-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: darkest\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[nightfuse.methods]\ndarkest = darkest:Darkest\n")
    listed = execute("python", "nightfuse.py", "methods", PYTHONPATH=str(tmp_path)).stdout
    assert "darkest: The darkest source." in listed
    assert "step=2" in listed


@pytest.mark.parametrize("command", ["fuse", "scene"])
def test_only_the_first_run_says_that_it_compiles(command, tmp_path):
    archive = write_pairs(tmp_path / "in", "a")

    def says_so(output):
        sources = sorted(map(archive.locate, archive.list()))
        places = [archive.url, output] if command == "fuse" else [*sources, "-o", f"{output}.png"]
        words = "python", "nightfuse.py", command, *places, "--method=average", "--metrics=none"
        result = execute(*words, NUMBA_CACHE_DIR=str(tmp_path / "kernels"), RAY_ADDRESS="local")
        assert result.returncode == 0, result.stderr
        return "Compiling" in result.stdout

    assert [says_so(tmp_path / name) for name in ("first", "second")] == [True, False]
