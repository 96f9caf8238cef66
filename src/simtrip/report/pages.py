"""HTML pages that are whole in one file. All text is escaped, and none has a script."""

from html import escape
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from simtrip import __version__
from simtrip.data.spelling import printable
from simtrip.report.palette import style
from simtrip.report.pictures import data_uri, overlay
from simtrip.report.summary import percent

_PAGES = Environment(
    loader=PackageLoader("simtrip.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.globals |= {"version": __version__, "style": style, "percent": percent, "overlay": overlay, "uri": data_uri}


def page(template: str, **values: Any) -> str:
    # A file name that is not valid Unicode must not stop the page from being saved.
    return printable(_PAGES.get_template(template).render(values))


def framed(html: str) -> str:
    """A page inside a notebook, whose styles it then cannot touch."""
    return f'<iframe sandbox srcdoc="{escape(html)}" style="width:100%;height:40rem;border:0"></iframe>'
