"""The options that only clips have: their clocks, and the form of a result."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, ValidationError, WrapValidator

from fusion.errors import unknown_name

AUTO: Literal["auto"] = "auto"
IGNORE = "ignore"
SEARCHED_SECONDS = 15.0
"""How far, either way, `--clock-offset auto` looks."""


def _split_at_x(value: Any) -> Any:
    return value.lower().split("x") if isinstance(value, str) else value


def _expecting(what: str) -> WrapValidator:
    """One plain complaint, where pydantic has one for each form that a value may take."""

    def check(value: Any, as_usual: Callable[[Any], Any]) -> Any:
        try:
            return as_usual(value)
        except ValidationError:
            raise ValueError(f"expected {what}") from None

    return WrapValidator(check)


_Side = Annotated[int, Field(ge=16)]
Quantiser = Annotated[
    Literal["auto"] | Annotated[int, Field(ge=0, le=51)], _expecting("auto, or 0 to 51")
]
Size = Annotated[
    tuple[_Side, _Side], BeforeValidator(_split_at_x), _expecting("WxH, each at least 16")
]
Offsets = Annotated[
    dict[str, float | Literal["auto", "ignore"]], _expecting("seconds, auto or ignore")
]


class Clocks(NamedTuple):
    """How the clocks of a scene's two sensors are read."""

    ahead: float = 0.0
    """The seconds by which the user says that the first sensor's clock is ahead of the second's."""
    is_auto: bool = False
    """Whether what remains is to be found from motion."""
    are_read: bool = True
    """If not, clips pair by their names and start together."""

    @classmethod
    def checked(cls, offsets: Offsets, roles: Sequence[str]) -> Self:
        """An offset under the role "" is the first sensor's."""
        for role in offsets.keys() - {"", *roles}:
            raise unknown_name("role", role, roles)
        given = {role: offset for role, offset in offsets.items() if not isinstance(offset, str)}
        ahead = sum(-offset if role == roles[-1] else offset for role, offset in given.items())
        return cls(float(ahead), AUTO in offsets.values(), IGNORE not in offsets.values())

    @property
    def reach(self) -> float:
        """How far from where its clock puts it a frame may belong."""
        return SEARCHED_SECONDS if self.is_auto else 0.0
