"""The method on a GPU, or on any other device of torch's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fusion.engine.warmth.light import Light
from fusion.methods.learned.files import Arrays, digest_of
from fusion.methods.learned.pyramid.network import Network, tone_of
from fusion.methods.learned.trainable import load_arrays

_BATCH_PIXELS = 2**23  # Four frames of 1080p.
_NETWORKS: dict[tuple[str, str], Network] = {}


def network_on(device: str, weights: Arrays) -> Network:
    """Built once in a process. The method arrives anew with each block, and cannot hold it."""
    if (key := (device, digest_of(weights))) not in _NETWORKS:
        network = Network()
        load_arrays(network, weights)
        _NETWORKS[key] = network.to(device)
    return _NETWORKS[key]


def fuse_in_batches(
    pairs: Iterable[Sequence[NDArray[Any]]], light: Light, weights: Arrays, device: str
) -> Iterator[NDArray[Any]]:
    """Pairs of one size. Those of 8-bit levels cross to the device and back as they are."""
    network = network_on(device, weights)
    tone = tone_of(torch.tensor(np.array([light], np.float32), device=device))
    # Each is copied before the next is asked for, as a decoder may use its memory again.
    remaining = map(np.array, pairs)
    for first in remaining:
        more = islice(remaining, max(_BATCH_PIXELS // first[0].size - 1, 0))
        batch = torch.from_numpy(np.stack([first, *more])).to(device)
        with torch.inference_mode():
            if batch.dtype == torch.uint8:
                fused = (255 * network.fuse(batch / 255, tone)).round().to(torch.uint8)
            else:
                fused = network.fuse(batch, tone)
        yield from fused[:, 0].cpu().numpy()
