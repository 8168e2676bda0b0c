"""One page that shows a search: its verdict, its history, what mattered, and the pictures."""

import base64
import io
from importlib.resources import files

import jinja2
import numpy as np
from PIL import Image

from fusion._support.urls import without_secrets
from fusion.quality.metrics.tiles import Grey
from pipelines.training.delivery import Validator
from pipelines.training.journal import MODEL
from pipelines.training.search.charts import history_chart
from pipelines.training.search.state import Search
from pipelines.training.search.study import importances
from pipelines.training.search.table import rows_of


def page_of(search: Search, validator: Validator, settings_chart: bytes, command: str) -> bytes:
    rows, verdict = rows_of(search), search.verdict
    leader = verdict.leader if verdict else next((each.number for each in search.finalists), None)
    source = (files(__package__) / "page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        search=search,
        card=validator.run.card,
        rows=rows,
        command=without_secrets(command),
        history=_embedded(history_chart(rows, search.objective), "png"),
        settings=_embedded(settings_chart, "png"),
        importances=importances(search.space, search.trials),
        leader=leader,
        pictures=[] if leader is None else _pictures(search, validator, leader),
    ).encode()


def _pictures(search: Search, validator: Validator, leader: int) -> list[list[str]]:
    """For a few scenes: infrared, visible, and the results of the defaults and of the leader."""
    if not search.defaults or not (defaults := search.best_model(search.defaults.number)):
        return []
    trials = defaults, search.best_model(leader) or defaults
    models = (search.folder.read(f"{trial.key}/{MODEL}") for trial in trials)
    theirs, ours = (validator.of_model(model).pictures for model in models)
    return [
        [_jpeg(part) for part in (*np.hsplit(first, 3), np.hsplit(second, 3)[-1])]
        for first, second in zip(theirs, ours, strict=True)
    ]


def _jpeg(picture: Grey) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "jpeg", quality=92)
    return _embedded(file.getvalue(), "jpeg")


def _embedded(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
