"""Unpacking the archives and outputs of `stored/` where they were made."""

import zipfile
from pathlib import Path

import pytest

from pipelines.storage import Store

STORED = Path(__file__).with_name("stored")
# In S3 a file's version follows from its content alone. The name is fixed because outputs
# record their locations.
BUCKET = "s3://stored-outputs"


@pytest.fixture
def unpack(bucket):
    """From a zip's name and one of its folders, to that folder in S3, as it was stored."""
    top = Store.at(BUCKET)
    top.filesystem().makedirs(BUCKET, exist_ok=True)

    def unpack(name, folder):
        place = Store.at(f"{BUCKET}/{folder}")
        place.delete_all(list(place.list()))
        with zipfile.ZipFile(STORED / name) as files:
            for key in files.namelist():
                if key.startswith(f"{folder}/"):
                    top.publish(key, files.read(key))
        return place

    return unpack
