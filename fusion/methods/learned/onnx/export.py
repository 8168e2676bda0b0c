"""Writing a network, with its survey, as an ONNX model."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import onnx
import torch
from torch import Tensor, nn

import fusion
from fusion._support.urls import without_secrets
from fusion.catalogue import create_method
from fusion.errors import SettingsError
from fusion.methods import models
from fusion.methods.learned.card import CARD, Card, card_of
from fusion.methods.learned.method import LearnedMethod
from fusion.methods.learned.onnx import COLOUR, METADATA, SURVEY, SURVEYED
from fusion.methods.learned.scene_means import NotingPool
from fusion.tasks import INFRARED_VISIBLE

_OPSET = 17
_SOURCES = ("infrared", "visible")


class _WithSurvey(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, infrared: Tensor, visible: Tensor, survey: Tensor | None, colour: Tensor
    ) -> tuple[Tensor, Tensor]:
        pool = NotingPool(survey)
        return self.network(torch.cat([infrared, visible], 1), pool, colour), pool.noted


@torch.no_grad()
def exported(
    name: str, settings: Mapping[str, Any], read_model: models.Reader
) -> tuple[bytes, Card | None]:
    """The file, and what it says of its weights."""
    method = create_method(name, INFRARED_VISIBLE, settings, read_model)
    if not isinstance(method, LearnedMethod) or (portable := method.portable()) is None:
        raise SettingsError(f"the method {name} cannot be exported: learned-pyramid and aaf can")
    network, file = _WithSurvey(portable).eval(), io.BytesIO()
    sources, colour = [torch.full((1, 1, 45, 67), level) for level in (0.3, 0.6)], torch.zeros(())
    unknown = torch.full_like(network(*sources, None, colour)[1], torch.nan)
    # The tracing exporter is deprecated, but needs no further package and takes only a second.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (*sources, unknown, colour),
            file,  # type: ignore[arg-type]
            input_names=[*_SOURCES, SURVEY, COLOUR],
            output_names=["fused", SURVEYED],
            dynamic_axes={key: {2: "rows", 3: "cols"} for key in (*_SOURCES, "fused")},
            opset_version=_OPSET,
            dynamo=False,
        )

    model = onnx.load_model_from_string(file.getvalue())
    defaults = {SURVEY: unknown, COLOUR: colour}
    for key in sorted(defaults.keys() & {each.name for each in model.graph.input}):
        # An input that also has a stored value is optional.
        model.graph.initializer.append(onnx.numpy_helper.from_array(defaults[key].numpy(), key))
    facts = {"halo": method.halo, "lattice": method.lattice, "surveys": method.surveys}
    weights = method.trainable().files.fetch(method.settings.weights, read_model)
    said = models.metadata_of(weights)
    facts |= {key: without_secrets(said[key]) for key in ("recipe", CARD) if key in said}
    onnx.helper.set_model_props(model, {METADATA + key: str(facts[key]) for key in facts})
    model.producer_name, model.producer_version = "nightfuse", fusion.__version__
    return model.SerializeToString(), card_of(weights)
