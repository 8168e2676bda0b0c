"""A public detector of people, and how well its boxes match true ones. Needs the extra `people`."""

import re
from typing import Any

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn.utils import fuse_conv_bn_weights
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

MODEL = "facebook/detr-resnet-50"
ROWS = 480

_PERSON = 1
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Of ImageNet.

# The published backbone is timm's, which needs torchvision. Transformers has the same under
# other names.
_BACKBONE_NAMES = (
    (r"model\.conv1", "model.embedder.embedder.convolution"),
    (r"model\.bn1", "model.embedder.embedder.normalization"),
    (r"layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers."),
    (r"\.conv(\d)", lambda match: f".layer.{int(match[1]) - 1}.convolution"),
    (r"\.bn(\d)", lambda match: f".layer.{int(match[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)


class Detector:
    def __init__(self) -> None:
        weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
        loaded: Any = DetrForObjectDetection.from_pretrained(
            None,
            config=DetrConfig.from_pretrained(
                MODEL, backbone_config=ResNetConfig.from_dict({"out_features": ["stage4"]})
            ),
            state_dict={_renamed(name): tensor for name, tensor in weights.items()},
            output_loading_info=True,
        )
        self._model, loading = loaded
        if loading["missing_keys"]:
            raise ValueError(f"{MODEL} lacks {sorted(loading['missing_keys'])}")
        for layer in list(self._model.modules()):
            if hasattr(layer, "normalization"):
                _fold_normalisation(layer)
        self._model.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def find_people(self, picture: NDArray[np.uint8]) -> NDArray[np.float32]:
        """A row for each guess: its confidence, and its centre and size in shares of a side."""
        size = round(picture.shape[1] * ROWS / picture.shape[0]), ROWS
        scaled = np.atleast_3d(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
        pixels = torch.tensor((scaled / 255 - _MEAN) / _DEVIATION, dtype=torch.float32)
        found = self._model(pixels[None].permute(0, 3, 1, 2))
        confidence = found.logits[0].softmax(1)[:, _PERSON]
        return torch.column_stack([confidence, found.pred_boxes[0]]).numpy()


def _fold_normalisation(layer: Any) -> None:
    """Into the convolution before it, which saves a quarter of the time."""
    convolution, norm = layer.convolution, layer.normalization
    convolution.weight, convolution.bias = fuse_conv_bn_weights(
        convolution.weight, None, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
    )
    layer.normalization = torch.nn.Identity()


def _renamed(name: str) -> str:
    for old, new in _BACKBONE_NAMES:
        name = re.sub(old, new, name)
    return name
