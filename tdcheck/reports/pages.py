"""From a result to its page: in a file, or in a notebook."""

import os
from dataclasses import dataclass
from functools import cache
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from checks.labels import words
from mdps.errors import require_count
from mdps.files import replacing
from mdps.wording import counted
from tdcheck import sweep_tables, tables
from tdcheck.destinations import require_page_path
from tdcheck.paths import without_absolute_paths
from tdcheck.reports import wording
from tdcheck.reports.pictures import Pictures
from tdcheck.results import parted, showable, template_of
from tdcheck.terminal import printable


def write_report(result: object, path: str | os.PathLike[str]) -> None:
    """Write one HTML page that needs no network and no script."""
    require_page_path(path)
    page = _render(result)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


@dataclass(frozen=True, repr=False)
class Page:
    """A report, as a notebook displays it."""

    html: str
    height: int

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook, and the notebook's typesetter from the labels.
        style = f"width:100%;height:{self.height}px;border:1px solid #d9dde3;resize:vertical"
        # Without a base of its own, a link within the page would open the notebook in the frame.
        source = escape(self.html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox title="tdcheck report" style="{style}" srcdoc="{source}"></iframe>'

    def __repr__(self) -> str:
        return "<tdcheck report: it shows in a trusted notebook; elsewhere, use tdcheck.write_report>"


def show(result: object, height: int = 720) -> Page:
    """The result's whole page, `height` pixels tall, to be the last expression of a notebook's cell."""
    return Page(_render(result), require_count("height", height))


def _render(result: object) -> str:
    result = showable(result)
    return _templates().get_template(template_of(result)).render(result=result, pictures=Pictures(result))


def _as_text(value: object) -> str:
    return value if isinstance(value, Markup) else printable(without_absolute_paths(str(value)))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("tdcheck.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    templates.filters.update(zip=zip, number=wording.number, counted=counted, words=words)
    templates.globals.update(tables=tables, sweep_tables=sweep_tables, parted=parted)
    return templates
