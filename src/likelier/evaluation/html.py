"""A report as one web page, with no scripts and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from likelier.evaluation import tables
from likelier.evaluation.report import Report
from likelier.files import atomic_file

_ERROR_AXIS_TOPS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.5, 0.75)


def render_html(report: Report, title: str = "Evaluation") -> str:
    environment = Environment(
        loader=PackageLoader("likelier.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": tables.cell,
        "span": tables.span,
        "numeric_columns": tables.numeric_columns,
        "percent": lambda share: f"{round(share * 100, 1):g}%",
    }
    worst = max(report.automated_error or 0, *(point.error for point in report.automation))
    return environment.get_template("report.html.jinja").render(
        title=title,
        report=report,
        titles=tables.TITLES,
        tables=[*tables.detail_tables(report), tables.overall_table(report)],
        error_axis_top=next((top for top in _ERROR_AXIS_TOPS if top >= worst), 1),
    )


def write_html(report: Report, path: Path, title: str = "Evaluation") -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(render_html(report, title), encoding="utf-8")
