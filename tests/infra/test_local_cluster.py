import json
import os
import shutil
from pathlib import Path

import psutil
import pytest

from support.commands import execute

PROBE = """
import json, os, sys, psutil, ray, s3fs
ray.init(logging_level="ERROR")
s3fs.S3FileSystem().pipe_file("nightfuse/probe", b"")
started = [process.pid for process in psutil.Process().parent().children(recursive=True)]
print(json.dumps([sum(node["Alive"] for node in ray.nodes()), started, os.environ["RAY_TMPDIR"]]))
sys.exit(7)
"""


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(not shutil.which("minio"), reason="minio is not on the PATH")
def test_the_script_lends_two_nodes_and_a_bucket_and_leaves_only_the_data(tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\necho No module named ray >&2; exit 1")
    (tmp_path / "python").chmod(0o755)  # As in a new shell, where the system's comes first.
    command = ["infra/local-cluster.sh", "python", "-c", PROBE]
    shell = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "AWS_PROFILE": "of-the-user"}

    result = execute(*command, MINIO_DATA=str(tmp_path / "data"), **shell)

    assert result.returncode == 7, result.stderr
    nodes, started, folder = json.loads(result.stdout.splitlines()[-1])
    assert nodes == 2
    assert (tmp_path / "data/nightfuse/probe").exists()
    assert len(started) > 5
    assert not any(map(is_alive, started))
    assert not Path(folder).exists()


def test_a_server_that_cannot_start_ends_the_script_with_its_log(tmp_path):
    (tmp_path / "minio").write_text("#!/bin/sh\necho no drive is online; exit 1")
    (tmp_path / "minio").chmod(0o755)

    result = execute("infra/local-cluster.sh", "true", PATH=f"{tmp_path}:{os.environ['PATH']}")

    assert result.returncode == 2
    assert "no drive is online" in result.stderr
