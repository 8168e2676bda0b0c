import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["support.servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `make test`, one process takes all that needs the cluster: there is only one."""
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(autouse=True)
def on_ray_if_asked(request):
    """A test that asks for the cluster works on it. See `pytest_configure` for the others."""
    with pytest.MonkeyPatch.context() as patch:
        if "cluster" in request.fixturenames:
            patch.setenv("NIGHTFUSE_EXECUTOR", "ray")
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and reference values, which is not part of the project."""
    if not os.environ.get("NIGHTFUSE_SHARED"):
        pytest.skip("NIGHTFUSE_SHARED is not set")
    return Path(os.environ["NIGHTFUSE_SHARED"]).resolve()
