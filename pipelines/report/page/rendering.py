"""The templates, with the words and the scripts that they use."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

import fusion
from pipelines.config.jobs import REPORT_FOLDER
from pipelines.report.findings import trends, wording
from pipelines.report.findings.footage import DAY
from pipelines.report.findings.unusual import FAR, FEWEST_USUAL

_SCRIPTS = "common wipe degrees gallery scenes map find events matching trends start"


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


@cache
def script() -> bytes:
    """All that needs the files beside the page, and so lies among them."""
    return "\n".join(
        ['"use strict";', *(_text(f"{name}.js") for name in _SCRIPTS.split())]
    ).encode()


def _text(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        wording.counted,
        wording.figure,
        wording.duration,
        wording.length_of_time,
        wording.clock,
        wording.night_title,
        wording.run_title,
        wording.run_day,
        wording.run_number,
        wording.clipped,
        wording.doubt_of,
    )
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.filters["thousands"] = "{:,}".format
    age = _text("age.js")
    environment.globals |= {
        "style": _text("report.css"),
        "age_script": age,
        "age_script_hash": base64.b64encode(hashlib.sha256(age.encode()).digest()).decode(),
        "version": fusion.__version__,
        "LEFT": trends.LEFT,
        "RIGHT": trends.LEFT + trends.WIDTH,
        "DAY": DAY,
        "FAR": FAR,
        "FEWEST_USUAL": FEWEST_USUAL,
        "FOLDER": REPORT_FOLDER,
    }
    return environment
