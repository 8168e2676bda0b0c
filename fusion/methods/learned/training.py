"""The training loop. It knows nothing of Ray or storage: callers bring scenes and take reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fusion.errors import SettingsError
from fusion.methods.learned.batches import Batches, Pair, PairReader
from fusion.methods.learned.card import CARD, Card
from fusion.methods.learned.files import Arrays, decode_checked, encode_checked
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.trainable import Trainable, arrays_of, load_arrays
from fusion.methods.learned.validation import Validation

Value = TypeVar("Value")

_WARM_UP = 0.05
_LONGEST_GRADIENT = 5.0
_CHECKPOINT = "checkpoint"


class DivergedError(SettingsError):
    """The loss stopped being a number."""


class Training:
    """A network on its way through its steps.

    `distribute` wraps the module whose gradients are to be averaged over workers, and `gather`
    gives a value of every worker's. `start` is the network's first weights.
    """

    def __init__(
        self,
        kind: type[Trainable],
        settings: TrainingSettings,
        readers: Sequence[PairReader],
        *,
        worker: int = 0,
        start: Arrays | None = None,
        device: torch.device | str = "cpu",
        distribute: Callable[[nn.Module], nn.Module] = lambda module: module,
        gather: Callable[[Any], list[Any]] = lambda value: [value],
    ) -> None:
        self.settings, self.step, self.worker = settings, 0, worker
        self._device, self._gather = torch.device(device), gather

        torch.manual_seed(settings.seed)
        self.trainable = kind(settings)
        if start is not None:
            load_arrays(self.trainable.network, start)
        self.trainable.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._batches = Batches(readers, self.trainable, worker)
        self._losses = distribute(self.trainable)
        self._optimiser = self.trainable.optimiser()
        self._highest_rates = [group["lr"] for group in self._optimiser.param_groups]

        self._half = half_precision(self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._half is torch.float16)

    def run(self, report: Callable[[dict[str, float]], None], until: int | None = None) -> None:
        """Train to the end, or `until` a step. `report` gets each step's losses."""
        for batch in self._batches_until(until or self.settings.steps):
            losses = self._take_step(batch)
            self.step += 1
            report(losses)

    def model(self, card: Card | None = None) -> bytes:
        """The weights as they stand, as a file for the method's setting `weights`."""
        arrays, more = (
            arrays_of(self.trainable.network),
            {CARD: card.model_dump_json()} if card else {},
        )
        return encode_checked(self.trainable.files.kind, arrays, self._description(), **more)

    def validate(self, pairs: Iterable[Pair]) -> Validation:
        """Judge the model by its method, as `fuse` runs it. Each worker brings some pairs."""
        kind = type(self.trainable)
        model = self.of_first_worker(self.model())  # On CPUs, their batch statistics may differ.
        own = kind.validate(kind.method_with(model), pairs, self.settings.objective)
        return Validation.joined(self._gather(own))

    def of_first_worker(self, value: Value) -> Value:
        return self._gather(value)[0]

    def checkpoint(self) -> bytes:
        """All that `restore` needs to go on exactly as this training would. It holds no pickle."""
        arrays = arrays_of(self.trainable)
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

        load_arrays(self.trainable, {key: arrays[key] for key in self.trainable.state_dict()})
        state = {}
        weights = chain.from_iterable(group["params"] for group in self._optimiser.param_groups)
        for index, parameter in enumerate(weights):
            moments = {key: torch.tensor(array) for key, array in under(f"adam.{index}.").items()}
            # The fused optimiser pairs moments with weights by their place in memory.
            state[index] = {
                key: value if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in moments.items()
            }
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        self.step = int(arrays["step"])

    def _description(self) -> str:
        return self.settings.model_dump_json(by_alias=True)

    def _batches_until(self, end: int) -> Iterator[list[Tensor]]:
        """Each is read while the one before it trains."""
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._batches.at, self.step)
            for following in range(self.step + 1, end + 1):
                batch, coming = coming.result(), reader.submit(self._batches.at, following)
                yield [torch.from_numpy(array).to(self._device) for array in batch]

    def _take_step(self, batch: list[Tensor]) -> dict[str, float]:
        progress = self.step / self.settings.steps
        if self.trainable.training != (adapting := progress < 1 - self.settings.settle):
            self.trainable.train(adapting)
        groups = self._optimiser.param_groups
        for group, highest in zip(groups, self._highest_rates, strict=True):
            group["lr"] = _scheduled(highest, self.settings, self.step)

        with torch.autocast(self._device.type, self._half, enabled=self._half is not None):
            terms = self._losses(*batch)
        loss = torch.stack(list(terms.values())).sum()
        self._require_finite("the loss", loss)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        for group in groups:
            length = nn.utils.clip_grad_norm_(group["params"], _LONGEST_GRADIENT, foreach=True)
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


def _scheduled(highest_rate: float, settings: TrainingSettings, step: int) -> float:
    if settings.schedule == "thirds":
        return highest_rate / 10 ** (3 * step // settings.steps)
    progress = (step + 0.5) / settings.steps
    return highest_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
