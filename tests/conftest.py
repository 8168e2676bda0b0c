import os
from pathlib import Path

import pytest
from hypothesis import settings

from pipelines.cluster import LocalCluster
from pipelines.cluster.ray_data import RayCluster

pytest_plugins = ["support.servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `make test`, one process takes all that needs the cluster: there is only one."""
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(scope="session", autouse=True)
def on_ray():
    """Jobs work in this process. Gives what makes them work on Ray instead."""
    real = RayCluster._blocks
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RayCluster, "_blocks", LocalCluster._blocks)
        yield real


@pytest.fixture(autouse=True)
def on_ray_if_asked(request, on_ray):
    with pytest.MonkeyPatch.context() as patch:
        if "connected" in request.fixturenames:
            patch.setattr(RayCluster, "_blocks", on_ray)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and reference values, which is not part of the project."""
    if not os.environ.get("NIGHTFUSE_SHARED"):
        pytest.skip("NIGHTFUSE_SHARED is not set")
    return Path(os.environ["NIGHTFUSE_SHARED"]).resolve()
