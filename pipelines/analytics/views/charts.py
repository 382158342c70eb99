"""A report's charts, as figures for plotly.js."""

from heapq import nlargest
from html import escape
from typing import Any, Final

from wireshift.pipelines.analytics.periods import iso_time, period_start
from wireshift.pipelines.analytics.report import Report, Row
from wireshift.pipelines.analytics.views.display import cut_short, printable

Figure = dict[str, Any]

MOST_MODELS: Final = 12
MOST_EMPTY_PERIODS: Final = 2000
# Calm colours for whole answers, and strong ones for the rest. In this order they stack.
COLOUR_BY_OUTCOME: Final = {
    "stop": "#b9cbe3",
    "tool_calls": "#7d9fcf",
    "length": "#f2a93b",
    "content_filter": "#9b6bd3",
    "refusal": "#5b3a9b",
    "error": "#8c1d2f",
    "truncated": "#e5484d",
    "timeout": "#e879b0",
    "cancelled": "#3aa99f",
    "other": "#6b7280",
}
DARK, LIGHT, GRID = "#3563a8", "#b9cbe3", "#e9edf3"
MARGIN: Final = {"l": 10, "r": 20, "t": 34, "b": 10}
TIME_MARGIN: Final = MARGIN | {"l": 130}  # room for most models' names, so that the two time axes line up
HEAT: Final = [[0, "#f1f5fa"], [0.12, "#fdf0d5"], [0.45, "#f2a93b"], [0.75, "#e5484d"], [1, "#8c1d2f"]]


def charts(report: Report) -> dict[str, Figure]:
    """By name, those that the report has figures for."""
    models = report.tables["by_model"][:MOST_MODELS]
    speeds = report.tables.get("speed", [])[:MOST_MODELS]
    figures = {}
    if any(row["time"] for row in report.tables["by_time"]):
        figures["timeline"] = _timeline(report)
        figures["cut_short"] = _cut_short(report)
    if models:
        figures["outcomes"] = _outcomes(report, models)
    if report.total["with_usage"]:
        figures["tokens"] = _tokens(models)
    for name, figure, unit in ("first_token", "first_token_ms", " ms"), ("pace", "tokens_a_second", ""):
        if rows := [row for row in speeds if row[f"{figure}_p50"] is not None]:
            figures[name] = _percentiles(rows, figure, unit)
    return figures


def _timeline(report: Report) -> Figure:
    rows = [row for row in report.tables["by_time"] if row["time"]]
    period_ms = report.period * 1000
    bars = [
        _bar(outcome, colour, x=[row["time"] for row in rows], y=[row[outcome] for row in rows])
        | {"offset": period_ms * 0.06, "width": period_ms * 0.88}
        for outcome, colour in COLOUR_BY_OUTCOME.items()
        if report.total[outcome]
    ]
    return _figure(
        bars,
        270,
        barmode="stack",
        hovermode="x unified",
        margin=TIME_MARGIN,
        xaxis=_time_axis(report),
        yaxis=_axis(tickformat=","),
    )


def _cut_short(report: Report) -> Figure:
    """Of many models, those with the most answers cut short."""
    worst = nlargest(MOST_MODELS, report.tables["by_model"], key=cut_short)
    models = [row for row in report.tables["by_model"] if row in worst]
    rows = {(row["time"], row["model"]): row for row in report.tables["by_time_and_model"] if row["time"]}
    starts = _period_starts(report)
    times = sorted({time for time, _ in rows}) if len(starts) > MOST_EMPTY_PERIODS else list(map(iso_time, starts))
    grid = [[rows.get((time, model["model"])) for time in times] for model in models]
    heatmap = {
        "type": "heatmap",
        "x": [*times, iso_time(starts.stop)],  # the cells' edges
        "z": [[row and cut_short(row) / row["responses"] for row in line] for line in grid],
        "text": [[row and f"{cut_short(row):,} of {row['responses']:,}" for row in line] for line in grid],
        "hovertemplate": "%{z:.1%} cut short: %{text}<extra></extra>",
        "hoverongaps": False,
        "zmin": 0,
        "zmax": 0.5,
        "colorscale": HEAT,
        "xgap": 2 if len(times) < 150 else 0,
        "ygap": 2,
        "colorbar": {
            "orientation": "h",
            "x": 0.99,
            "xanchor": "right",
            "y": 1.02,
            "yanchor": "bottom",
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 200,
            "thickness": 8,
            "ypad": 4,
            "tickvals": [0, 0.25, 0.5],
            "ticktext": ["0%", "25%", "≥50%"],
        },
    }
    return _figure(
        [heatmap], 90 + 28 * len(models), margin=TIME_MARGIN, xaxis=_time_axis(report), yaxis=_model_axis(models)
    )


def _outcomes(report: Report, models: list[Row]) -> Figure:
    bars = [
        _bar(outcome, colour, x=[row[outcome] / row["responses"] for row in models])
        | {"text": [f"{row[outcome]:,} of {row['responses']:,}" for row in models]}
        | {"hovertemplate": "%{x:.1%}: %{text}"}
        for outcome, colour in COLOUR_BY_OUTCOME.items()
        if report.total[outcome]
    ]
    return _by_model(bars, models, "stack", _axis(tickformat=".0%", range=[0, 1]))


def _tokens(models: list[Row]) -> Figure:
    cached = [row["cache_read_tokens"] or 0 for row in models]
    fresh = [max(0, (row["input_tokens"] or 0) - read) for row, read in zip(models, cached, strict=True)]
    bars = [
        _bar("input from cache", LIGHT, x=cached),
        _bar("other input", DARK, x=fresh),
        _bar("output", COLOUR_BY_OUTCOME["cancelled"], x=[row["output_tokens"] for row in models]),
    ]
    return _by_model(bars, models, "stack", _axis(hoverformat=","))


def _percentiles(rows: list[Row], figure: str, unit: str) -> Figure:
    bars = [
        _bar(name, colour, x=[row[f"{figure}_{name}"] for row in rows])
        for name, colour in (("p50", DARK), ("p95", LIGHT))
    ]
    return _by_model(bars, rows, "group", _axis(ticksuffix=unit, tickformat=",.0f"))


def _by_model(bars: list[Figure], models: list[Row], barmode: str, xaxis: Figure) -> Figure:
    data = [bar | {"orientation": "h"} for bar in bars]
    return _figure(data, 100 + 30 * len(models), barmode=barmode, bargap=0.3, xaxis=xaxis, yaxis=_model_axis(models))


def _bar(name: str, colour: str, **values: list[Any]) -> Figure:
    return {"type": "bar", "name": name, "marker": {"color": colour}, "textposition": "none", **values}


def _figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    return {
        "data": data,
        "layout": {
            "height": height,
            "margin": MARGIN,
            "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#4b5565"},
            "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
            | {"traceorder": "normal"},
            "uirevision": "kept",  # a refresh keeps the reader's zoom and hidden outcomes
            **layout,
        },
    }


def _axis(**options: Any) -> Figure:
    return {"automargin": True, "gridcolor": GRID, "zeroline": False, "ticks": "", "ticklabelstandoff": 6, **options}


def _time_axis(report: Report) -> Figure:
    starts = _period_starts(report)
    return _axis(type="date", range=[iso_time(starts.start), iso_time(starts.stop)], showgrid=False)


def _model_axis(models: list[Row]) -> Figure:
    """Models stand at 0, 1, ... and their names are labels alone. Plotly would read tags and links in them."""
    names = [escape(printable(row["model"]), quote=False) for row in models]
    return _axis(
        tickvals=list(range(len(models))),
        ticktext=names,
        range=[len(models) - 0.5, -0.5],
        showgrid=False,
        fixedrange=True,
    )


def _period_starts(report: Report) -> range:
    first, last = (period_start(time or 0, report.period) for time in (report.since, report.until))
    return range(first, last + report.period, report.period)
