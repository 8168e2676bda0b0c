import json
import shutil
import sys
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
    command = ["infra/local-cluster.sh", sys.executable, "-c", PROBE]

    result = execute(*command, MINIO_DATA=str(tmp_path), AWS_PROFILE="of-the-user")

    assert result.returncode == 7, result.stderr
    nodes, started, folder = json.loads(result.stdout.splitlines()[-1])
    assert nodes == 2
    assert (tmp_path / "nightfuse/probe").exists()
    assert len(started) > 5
    assert not any(map(is_alive, started))
    assert not Path(folder).exists()
