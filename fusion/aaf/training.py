"""The training loop. It knows nothing of Ray or storage: callers bring scenes and take reports."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from fusion.aaf.batches import Batches, PairReader
from fusion.aaf.network import Network
from fusion.aaf.objective import Objective
from fusion.aaf.recipes import Recipe
from fusion.aaf.weights import KIND, Arrays, decode_checked, encode_checked
from fusion.errors import SettingsError

_WARM_UP = 0.05
_LONGEST_GRADIENT = 5.0
_CHECKPOINT = "checkpoint"


class DivergedError(SettingsError):
    """The loss stopped being a number."""


class Training:
    """A network on its way through a recipe.

    `distribute` wraps the module whose gradients are to be averaged over workers.
    """

    def __init__(
        self,
        recipe: Recipe,
        readers: Sequence[PairReader],
        *,
        worker: int = 0,
        device: torch.device | str = "cpu",
        distribute: Callable[[nn.Module], nn.Module] = lambda module: module,
    ) -> None:
        self.recipe, self.step = recipe, 0
        self._device = torch.device(device)
        self._batches = Batches(readers, recipe, worker)

        torch.manual_seed(recipe.seed)
        self.network = Network(recipe)
        objective = Objective(self.network, recipe)
        objective.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._objective = distribute(objective)
        self._optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)

        self._half = half_precision(self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._half is torch.float16)

    def run(self, report: Callable[[dict[str, float]], None], until: int | None = None) -> None:
        """Train to the recipe's end, or `until` a step. `report` gets each step's losses."""
        for pairs in self._batches_until(until or self.recipe.steps):
            losses = self._take_step(pairs)
            self.step += 1
            report(losses)

    def model(self) -> bytes:
        """The weights as they stand, as a file for the method `aaf`."""
        return encode_checked(KIND, self.network.arrays(), self._description())

    def checkpoint(self) -> bytes:
        """All that `restore` needs to go on exactly as this training would. It holds no pickle."""
        arrays = {f"network.{name}": array for name, array in self.network.arrays().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            for name, value in moments.items():
                arrays[f"adam.{index}.{name}"] = value.cpu().contiguous().numpy()
        arrays["step"] = np.array(self.step)
        return encode_checked(_CHECKPOINT, arrays, self._description())

    def restore(self, checkpoint: bytes, name: str) -> None:
        arrays = decode_checked(_CHECKPOINT, checkpoint, name)

        def under(prefix: str) -> Arrays:
            return {
                key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
            }

        self.network.load_arrays(under("network."))
        state = {}
        for index, parameter in enumerate(self.network.parameters()):
            moments = {key: torch.tensor(array) for key, array in under(f"adam.{index}.").items()}
            # The fused optimiser pairs moments with weights by their place in memory.
            state[index] = {
                key: value if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in moments.items()
            }
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        self.step = int(arrays["step"])

    def _description(self) -> str:
        return self.recipe.model_dump_json(by_alias=True)

    def _batches_until(self, end: int) -> Iterator[Tensor]:
        """Each is read while the one before it trains."""
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._batches.at, self.step)
            for following in range(self.step + 1, end + 1):
                batch, coming = coming.result(), reader.submit(self._batches.at, following)
                yield torch.from_numpy(batch).to(self._device)

    def _take_step(self, pairs: Tensor) -> dict[str, float]:
        progress = self.step / self.recipe.steps
        if self.network.training != (adapting := progress < 1 - self.recipe.settle):
            self.network.train(adapting)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate(self.recipe, self.step)

        with torch.autocast(self._device.type, self._half, enabled=self._half is not None):
            terms = self._objective(pairs)
        loss = torch.stack(list(terms.values())).sum()
        self._require_finite("the loss", loss)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        weights = self.network.parameters()
        length = nn.utils.clip_grad_norm_(weights, _LONGEST_GRADIENT, foreach=True)
        if not self._scaler.is_enabled():  # It overflows on purpose, and skips those steps.
            self._require_finite("the loss's gradient", length)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return {name: term.item() for name, term in {"loss": loss, **terms}.items()}

    def _require_finite(self, name: str, value: Tensor) -> None:
        if not value.isfinite():
            raise DivergedError(
                f"{name} became {value.item()} at step {self.step + 1}: "
                "lower learning_rate or the largest weight"
            )


def half_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed precision. GPUs before Ampere lack bfloat16, and CPUs gain nothing."""
    if device.type != "cuda":
        return None
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def learning_rate(recipe: Recipe, step: int) -> float:
    if recipe.schedule == "thirds":
        return recipe.learning_rate / 10 ** (3 * step // recipe.steps)
    progress = (step + 0.5) / recipe.steps
    return recipe.learning_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
