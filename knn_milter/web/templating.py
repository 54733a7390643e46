"""The templates that the report and the console share. All that they are given is escaped."""

from importlib import resources

import jinja2

from knn_milter import __version__
from knn_milter.text import plain, when
from knn_milter.web import error_charts, model_charts, traffic_charts

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.filters.update(plain=plain, when=when, formatted=format, grouped="{:,}".format)
TEMPLATES.globals.update(
    version=__version__, error_charts=error_charts, model_charts=model_charts, traffic_charts=traffic_charts
)


def style_sheet(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
