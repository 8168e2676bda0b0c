"""Storage options reach every worker, and each side keeps its own."""

import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from pipelines import fuse_archive
from pipelines.storage import Store
from support.gateway import gateway
from support.images import read_rows, write_pairs

pytestmark = pytest.mark.usefixtures("connected")


def fuse_through(bucket, **sides):
    write_pairs(f"{bucket}/in")
    summary = fuse_archive(f"{bucket}/in", f"{bucket}/out", method="average", storage=sides)
    assert (summary.fused, summary.failures) == (3, [])
    assert len(read_rows(f"{bucket}/out")) == 3


def only_under(prefix):
    def status_for(request):
        url = urlsplit(request.path)
        key = url.path.split("/", 2)[2:] or parse_qs(url.query).get("prefix", [""])
        return None if f"{key[0]}/".startswith(f"{prefix}/") else 403

    return status_for


def test_each_side_may_be_another_store_with_rights_on_one_prefix(bucket, s3_server):
    with gateway(s3_server, only_under("in")) as a, gateway(s3_server, only_under("out")) as b:
        fuse_through(bucket, input={"endpoint_url": a}, output={"endpoint_url": b})


def test_a_requester_pays_bucket(bucket, s3_server):
    with gateway(s3_server, lambda r: None if r.headers["x-amz-request-payer"] else 403) as url:
        fuse_through(bucket, input={"endpoint_url": url, "requester_pays": True})


def test_a_public_bucket(bucket, s3_server):
    name = bucket.removeprefix("s3://")
    anyone = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    anyone["Resource"] = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
    Store.at(bucket).filesystem().call_s3("put_bucket_policy", Bucket=name, Policy=policy)
    with gateway(s3_server, lambda r: 403 if r.headers["Authorization"] else None) as url:
        fuse_through(bucket, input={"endpoint_url": url, "anon": True})


@pytest.mark.parametrize("fault", [lambda: time.sleep(2), lambda: 503], ids=["time out", "503"])
def test_a_read_that_fails_once_is_retried(bucket, s3_server, fault):
    faults, reads = [fault], []

    def status_for(request):
        if request.command == "GET" and request.path.endswith("vis/b.png"):
            reads.append(request.path)
            return faults.pop()() if faults else None
        return None

    with gateway(s3_server, status_for) as url:
        fuse_through(bucket, input={"endpoint_url": url, "config_kwargs": {"read_timeout": 1}})
    assert len(reads) >= 2
