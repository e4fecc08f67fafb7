"""Filling in a template. Whatever it is given is text, and never markup."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from tfrec_cli.report.wording import label, meaning, percent

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(label=label, meaning=meaning, percent=percent, thousands="{:,}".format)


def write_page(template: str, path: Path, **values: Any) -> None:
    """Write a page that holds its own style and scripts."""
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    page = _templates.get_template(template).render(plotly=plotly, **values)
    path.write_text(page, encoding="utf-8", errors="replace")  # A file's name may not be Unicode.
