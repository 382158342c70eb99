"""A report as one HTML page that needs no network."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from wireshift.pipelines.analytics.report import Report
from wireshift.pipelines.analytics.views import display
from wireshift.pipelines.analytics.views.charts import COLOUR_BY_OUTCOME, MOST_MODELS, charts

ASSETS = files(__package__) / "assets"
CHART_LIBRARY = files("plotly") / "package_data" / "plotly.min.js"


class Figure(NamedTuple):
    """One of the large numbers at the top."""

    name: str
    value: str
    detail: str
    colour: str | None = None


class LiveStatus(NamedTuple):
    text: str
    healthy: bool


def render_page(report: Report, live: LiveStatus | None = None) -> str:
    """A live page loads `page.js` from its server, and refreshes itself. Any other holds all that it needs."""
    script = page_script()
    allowed_script = "'self'" if live else f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    return _template().render(
        live=live,
        script=script,
        allowed_script=allowed_script,
        style=(ASSETS / "page.css").read_text(encoding="utf-8"),
        headline=display.headline(report),
        left_out=display.left_out_note(report),
        period=display.period_name(report.period),
        figures=_figures(report),
        tables=display.displays(report),
        charts=charts(report),
        colours=COLOUR_BY_OUTCOME,
        charted_models=MOST_MODELS if len(report.tables["by_model"]) > MOST_MODELS else None,
    )


@cache
def page_script() -> str:
    return "\n;".join(file.read_text(encoding="utf-8") for file in (CHART_LIBRARY, ASSETS / "page.js"))


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string((ASSETS / "page.html").read_text(encoding="utf-8"))


def _figures(report: Report) -> list[Figure]:
    total = report.total
    if not (responses := total["responses"]):
        return []

    def share(name: str, *outcomes: str) -> Figure:
        count = sum(total[outcome] for outcome in outcomes)
        detail = f"{count:,} of {responses:,}"
        return Figure(name, display.percent(count / responses), detail, COLOUR_BY_OUTCOME[outcomes[0]])

    figures = [
        share("Finished", "tool_calls", "stop"),
        share("Hit the token limit", "length"),
        share("Failed or dropped", "truncated", "error", "timeout"),
        share("Filtered or refused", "content_filter", "refusal"),
    ]
    if total["with_usage"]:
        tokens = display.compact((total["input_tokens"] or 0) + total["output_tokens"])
        cached = total["cache_read_share"]
        figures.append(Figure("Tokens", tokens, "" if cached is None else f"{cached:.0%} of input from cache"))
    return figures
