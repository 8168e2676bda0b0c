"""A MinIO of the benchmarks' own, which counts the requests that it answers."""

import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from pipelines.storage import Store

BUCKET = "s3://scenes"
_ADDRESS = "127.0.0.1:9123"
_METRICS_CACHE_SECONDS = 11
_SETTINGS = {
    "MINIO_ROOT_USER": "benchmark",
    "MINIO_ROOT_PASSWORD": "benchmark",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
    "MINIO_PROMETHEUS_AUTH_TYPE": "public",
}


@contextmanager
def minio(folder: Path) -> Iterator[None]:
    command = ["minio", "server", str(folder), "--address", _ADDRESS, "--quiet"]
    with subprocess.Popen(command, env=os.environ | _SETTINGS) as server:
        os.environ["AWS_ENDPOINT_URL"] = f"http://{_ADDRESS}"
        os.environ["AWS_ACCESS_KEY_ID"] = os.environ["AWS_SECRET_ACCESS_KEY"] = "benchmark"
        try:
            time.sleep(3)
            Store.at(BUCKET).filesystem().mkdir(BUCKET)
            yield
        finally:
            server.terminate()


def requests_so_far() -> Counter[str]:
    """By operation, as the server counted them."""
    metrics = _metrics()
    counts = re.findall(r'^minio_s3_requests_total\{api="(\w+)".*\} (\S+)$', metrics, re.MULTILINE)
    return Counter({operation: int(float(count)) for operation, count in counts})


def bytes_sent_so_far() -> int:
    [count] = re.findall(r"^minio_s3_traffic_sent_bytes\S* (\S+)$", _metrics(), re.MULTILINE)
    return int(float(count))


def _metrics() -> str:
    time.sleep(_METRICS_CACHE_SECONDS)
    with urlopen(f"http://{_ADDRESS}/minio/v2/metrics/cluster") as reply:
        return reply.read().decode()
