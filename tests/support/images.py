"""Made images, and small archives of them."""

import io
from functools import cache

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from pipelines.storage import Store


@cache
def photograph(index=0):
    """One of the two RGB photographs that scikit-learn ships."""
    from sklearn.datasets import load_sample_images

    return load_sample_images().images[index]


def texture(rows=64, cols=80, seed=0, bands=None):
    """Smooth random structure over the whole 8-bit range."""
    shape = (rows, cols) if bands is None else (rows, cols, bands)
    smooth = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 1.5)
    return np.clip(128 + 250 * smooth.reshape(shape), 0, 255).astype(np.uint8)


def defocused(image, frames=2):
    """Frames in each of which only one upright stripe of the image is sharp."""
    blurred = cv2.GaussianBlur(image, (0, 0), 3)
    stack = [blurred.copy() for _ in range(frames)]
    for frame, stripe in zip(stack, np.array_split(np.arange(image.shape[1]), frames), strict=True):
        frame[:, stripe] = image[:, stripe]
    return stack


def psnr(image, truth):
    return 10 * np.log10(255**2 / max(np.mean((image.astype(float) - truth) ** 2), 1e-9))


def encoded(image, file_format="png", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, file_format, **options
    )
    return file.getvalue()


def read_image(location):
    return np.asarray(Image.open(io.BytesIO(Store.at(location).read())))


def write_pairs(location, names=("a", "b", "c")):
    """An archive of `ir/<name>.png` and `vis/<name>.png`."""
    store = Store.at(location)
    for seed, name in enumerate(names):
        store.publish(f"ir/{name}.png", encoded(texture(seed=seed)))
        store.publish(f"vis/{name}.png", encoded(texture(seed=seed + 100, bands=3)))
    return store


def read_rows(output):
    """The rows of an output's table, read as any other program would."""
    return pq.read_table(pa.BufferReader(Store.at(output).read("metrics.parquet"))).to_pylist()
