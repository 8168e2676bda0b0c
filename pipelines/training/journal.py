"""What a training has done so far, kept beside its checkpoints for drivers and later runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, Self

import pydantic

from pipelines.errors import StorageError
from pipelines.storage import Store

JOURNAL = "journal.json"
MODEL = "model.safetensors"
_POLL_SECONDS = 3.0

Metrics = dict[str, float]
Outcome = Literal["unfinished", "finished", "stopped", "failed"]
"""A job that is killed cannot write that down, so a journal never says that it is running."""


class Journal(pydantic.BaseModel):
    format: Literal[1, 2] = 2
    """Format 1 has the score of releases 0.1 and 0.2: see `migration`."""
    trial: int | None = None
    settings: dict[str, bool | float | int | str] = {}
    started: float = pydantic.Field(default_factory=time.time)
    step: int = 0
    resumed_from: int = 0
    validations: dict[int, Metrics] = {}
    """By step: the score, the metrics, and the mean loss since the validation before."""
    best_step: int = 0
    """That of the model in the folder; 0 if there is none."""
    best: Metrics = {}
    start: Metrics = {}
    """Of the model that a fine-tuning began with."""
    former_validations: dict[int, Metrics] = {}
    """Those of format 1, which are compared with nothing."""
    outcome: Outcome = "unfinished"
    error: str | None = None

    @pydantic.field_validator("outcome", mode="before")
    @classmethod
    def _as_format_2_says(cls, outcome: object) -> object:
        return "unfinished" if outcome == "running" else outcome

    @classmethod
    def read(cls, folder: Store) -> Self:
        """An empty journal if there is none. One that is damaged loses only its history."""
        try:
            return cls.model_validate_json(folder.read(JOURNAL))
        except pydantic.ValidationError:
            return cls()
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return cls()
            raise

    def write(self, folder: Store) -> None:
        folder.publish(JOURNAL, self.model_dump_json(indent=1).encode())


@contextmanager
def polling(look: Callable[[], None]) -> Iterator[None]:
    """Call `look` now and then while Ray holds this thread, and once more at the end."""
    done = threading.Event()

    def keep_looking() -> None:
        while not done.wait(_POLL_SECONDS):
            with suppress(StorageError):
                look()

    thread = threading.Thread(target=keep_looking, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    look()
