import numpy as np
import pytest
import torch
from torch import nn

from fusion.methods.learned.aaf.architecture import Architecture
from fusion.methods.learned.aaf.network import Network
from support.images import texture


@pytest.fixture
def make_network():
    """Networks with random weights and batch statistics, so that no term can go missing unseen."""

    def make(**architecture):
        torch.manual_seed(0)
        network = Network(Architecture(**architecture)).eval()
        for norm in network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                for values in (norm.weight.data, norm.running_var):
                    values.uniform_(0.5, 2.5)
                for values in (norm.bias.data, norm.running_mean):
                    values.normal_(0, 0.3)
        return network

    return make


@pytest.fixture
def make_pair():
    def make(rows=64, cols=80, seed=0):
        planes = [texture(rows, cols, seed), texture(rows, cols, seed + 100)]
        return np.array(planes, np.float32) / 255

    return make
