import warnings

import pytest
from rasterio.errors import NotGeoreferencedWarning

from support.nights import in_this_process


@pytest.fixture(autouse=True)
def without_reports(request):
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    if "with_report" in request.fixturenames:
        yield
    else:
        with in_this_process():
            yield


@pytest.fixture(autouse=True)
def own_spool(tmp_path, monkeypatch):
    """A job that ends clears the idle blocks of its machine, which other tests would share."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.fixture
def with_report():
    """Runs write their report."""


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"
