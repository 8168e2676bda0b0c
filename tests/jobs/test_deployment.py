"""The job as operators start it: submitted to a cluster, or installed."""

import json
import shutil

import pytest

from support.commands import execute
from support.images import read_rows, write_pairs
from support.servers import CHECKOUT


def submit(cluster, *arguments, options=(), environment=None):
    runtime = json.dumps({"env_vars": environment or {}})
    return execute(
        *("ray", "job", "submit", "--address", cluster.dashboard, "--runtime-env-json", runtime),
        *(*options, "--", "python", "jobs/fuse_archive.py", *arguments),
        RAY_ADDRESS=cluster.dashboard,
    )


def test_a_bare_job_follows_its_config_file_from_s3_to_s3(cluster, s3_server, bucket, tmp_path):
    write_pairs(f"{bucket}/in")
    places = f'input = "{bucket}/in"\noutput = "{bucket}/out"\n'
    config = tmp_path / "night.toml"
    config.write_text(places + 'workers = 1\nvariants.coarse = {method = "sr", step = 8}')
    environment = s3_server | {"NIGHTFUSE_CONFIG": str(config)}
    job = submit(cluster, options=["--working-dir", "."], environment=environment)
    assert job.returncode == 0, job.stdout
    assert "3/3 scenes" in job.stdout
    rows = read_rows(f"{bucket}/out")
    assert [(row["label"], row["status"]) for row in rows] == [("coarse", "ok")] * 3


def test_an_output_that_would_vanish_with_the_job_is_refused(cluster, tmp_path):
    job = submit(cluster, write_pairs(tmp_path).url, "out", options=["--working-dir", "."])
    assert "which Ray deletes" in job.stdout
    assert "exit code 2" in job.stdout


@pytest.fixture
def installed(tmp_path):
    """The wheel's content, with its script, and nothing of the checkout."""
    source, target = tmp_path / "source", tmp_path / "site"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    install = execute("python", "-m", "pip", "install", *offline, "--target", target, source)
    assert install.returncode == 0, install.stderr
    return target


@pytest.mark.parametrize("executor", ["auto", "ray"])
def test_the_installed_command_fuses_the_demo_beside_a_users_own_packages(
    installed, tmp_path, executor
):
    home = tmp_path / "work"
    for package in ("jobs", "pipelines", "fusion"):
        (home / package).mkdir(parents=True)
        (home / package / "__init__.py").write_text("raise SystemExit('not nightfuse')")
    result = execute(
        *(installed / "bin/nightfuse", "fuse"),
        cwd=home,
        PYTHONPATH=f"{home}:{installed}",
        RAY_ADDRESS="local",
        NIGHTFUSE_EXECUTOR=executor,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "synthetic" in result.stdout
    assert f"Pictures: {home}/nightfuse-demo/output/fused/" in result.stdout
    assert [row["status"] for row in read_rows(home / "nightfuse-demo/output")] == ["ok"] * 8
