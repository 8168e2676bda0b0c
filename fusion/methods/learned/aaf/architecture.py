"""The shape of the network, which training and both kinds of inference must agree on."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

HALO = 5
"""Five 3x3 convolutions lie between a source and the result."""
REDUCTION = 4
LEAK = 0.2
NORM_EPSILON = 1e-5
SOBEL_SCALE = 0.25
"""Brings the response to a step of 1 down to 1."""

MERGES = ("enhance", "inject", "link_deep", "link_shallow")
"""Where two feature maps become one, in the order of the data's flow."""

Merge = Literal["attention", "concatenation"]


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    width: int = Field(16, ge=4, le=256, multiple_of=4, description="channels of a feature map")
    stages: int = Field(2, ge=1, le=8, description="attention stages of each AAF module")
    enhancement: Merge = Field(
        "attention", description="how the structure maps merge; concatenation is NO_S_AAF"
    )
    decoder: Merge = Field(
        "attention", description="how the decoder merges maps; S_CAT concatenates in both places"
    )
