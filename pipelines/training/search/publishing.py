"""Keeping OUTPUT up to date as a search goes, since a job may be killed without warning."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from fusion.methods.learned.search_space import Values
from pipelines.storage import Store
from pipelines.training.delivery import Delivery, Validator, deliver
from pipelines.training.run import TrainingRun, inside
from pipelines.training.search.charts import settings_chart
from pipelines.training.search.page import page_of
from pipelines.training.search.state import Search
from pipelines.training.search.study import study_file
from pipelines.training.search.table import rows_of, table_file

TABLE, STUDY, PAGE, CHART = "trials.parquet", "study.log", "search.html", "scores.png"

_PAGE_EVERY_SECONDS = 60


@dataclass
class Publisher:
    search: Search
    validator: Validator
    output: Store
    command_for: Callable[[Values], str]
    """The command that trains with these values for longer."""
    tell: Callable[[str], None]
    """Hears at once if another run's model is replaced."""
    _page_at: float = field(default_factory=time.monotonic)

    @property
    def run(self) -> TrainingRun:
        return self.validator.run

    def publish_progress(self) -> None:
        self._publish(with_page=time.monotonic() >= self._page_at + _PAGE_EVERY_SECONDS)

    def publish_all(self) -> Delivery | None:
        """None if no trial has a model."""
        self.search.refresh()
        return self._publish(with_page=True)

    def _publish(self, *, with_page: bool) -> Delivery | None:
        search, output, delivery = self.search.snapshot(), self.output, None
        output.publish(TABLE, table_file(search, self.run.course.trainable))
        if best := search.best_model():
            delivery = deliver(self.validator, inside(search.folder, best.key), output)
            if delivery.replaced:
                self.tell(delivery.replaced)
        output.publish(STUDY, study_file(search.space, search.trials, self.run.card.run))
        if with_page:
            chart = settings_chart(rows_of(search), search.space)
            command = self.command_for(search.choice) if search.is_over else ""
            output.publish(CHART, chart)
            output.publish(PAGE, page_of(search, self.validator, chart, command))
            self._page_at = time.monotonic()
        return delivery
