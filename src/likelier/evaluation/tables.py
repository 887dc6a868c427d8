"""A report as titled tables, which the terminal and the web page both show."""

from collections.abc import Mapping

from likelier.evaluation.report import (
    Comparison,
    Difference,
    Interval,
    Metrics,
    Ranking,
    Report,
    Table,
)

TITLES = {
    "accuracy": "Accuracy",
    "majority_accuracy": "Majority baseline",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "loss": "Loss",
    "brier": "Brier",
    "ece": "ECE",
    "confidence": "Mean confidence",
    "emd": "Earth mover's distance",
    "automated": "Automated",
    "automated_error": "Automated error",
    "roc_auc": "ROC-AUC",
    "average_precision": "Average precision",
}
_LOWER_IS_BETTER = ("loss", "brier", "ece")


def overall_table(report: Report) -> Table:
    return Table(
        title=f"All {report.count:,} answers",
        columns=["Metric", "Value", "95% interval"],
        rows=[
            [title, value, span(report.intervals.get(name))]
            for name, title in TITLES.items()
            if (value := getattr(report, name, None)) is not None
        ],
    )


def detail_tables(report: Report) -> list[Table]:
    """The tables that say something: a breakdown into one part would repeat the whole."""
    parts: dict[str, Mapping[str, Metrics]] = {
        "Source": report.by_source,
        "Kind": report.by_kind,
        "Options": report.by_option_count,
        "Question": report.by_question,
    }
    tables = [
        *([comparison_table(report.comparison)] if report.comparison else []),
        *report.tables,
        *(_breakdown(name, found) for name, found in parts.items() if len(found) > 1),
        _review_table(report.by_question),
        *_ranking_tables({name: q.ranking for name, q in report.by_question.items() if q.ranking}),
        Table(
            title="Commonest mistakes",
            columns=["Question", "Label", "Answer", "Times", "Of all mistakes"],
            rows=[
                [c.question, c.label, c.answer, c.count, f"{c.share:.1%}"]
                for c in report.confusions
            ],
        ),
    ]
    return [table for table in tables if table.rows]


def comparison_table(comparison: Comparison) -> Table:
    def row(title: str, name: str, found: Difference) -> list[str | int | float | None]:
        winner = comparison.names[(found.difference > 0) == (name in _LOWER_IS_BETTER)]
        figures = (found.first, found.second, f"{found.difference:+.3f}", span(found.interval))
        return [title, *figures, winner if found.significant else "unclear"]

    rows = [row(TITLES[name], name, found) for name, found in comparison.overall.items()]
    for question, metrics in comparison.by_question.items():
        shown = ["accuracy"] * (len(comparison.by_question) > 1) + ["roc_auc", "average_precision"]
        rows += [row(f"{question}: {TITLES[n]}", n, metrics[n]) for n in shown if n in metrics]
    return Table(
        title=f"{comparison.names[0]} against {comparison.names[1]}",
        columns=["Metric", *comparison.names, "Difference", "95% interval", "Better"],
        rows=rows,
        caption="Both answered the same rows. A model is better where the interval excludes 0.",
    )


def _breakdown(name: str, parts: Mapping[str, Metrics]) -> Table:
    """Narrow enough for 80 columns. The JSON has every metric and interval of every part."""
    shown = {"majority_accuracy": "Majority", "macro_f1": "F1", "loss": "Loss", "ece": "ECE"}
    if any(part.emd is not None for part in parts.values()):
        shown["emd"] = "EMD"
    rows: list[list[str | int | float | None]] = []
    for key, part in parts.items():
        ends = part.intervals.get("accuracy")
        accuracy = cell(part.accuracy) + (f" ±{cell((ends[1] - ends[0]) / 2)}" if ends else "")
        rows.append([key, part.count, accuracy, *(getattr(part, metric) for metric in shown)])
    return Table(
        title="By number of options" if name == "Options" else f"By {name.lower()}",
        columns=[name, "Answers", "Accuracy", *shown.values()],
        rows=rows,
    )


def _review_table(questions: Mapping[str, Metrics]) -> Table:
    return Table(
        title="Under the error bound",
        columns=["Question", TITLES["automated"], TITLES["automated_error"]],
        rows=[
            [name, _with_interval(found, "automated"), _with_interval(found, "automated_error")]
            for name, found in questions.items()
            if found.automated is not None and len(questions) > 1
        ],
    )


def _ranking_tables(rankings: Mapping[str, Ranking]) -> list[Table]:
    if not rankings:
        return []
    budget = f"{next(iter(rankings.values())).budget * 100:g}%"
    return [
        Table(
            title="Ranking",
            columns=["Question", "Positive", "ROC-AUC", "Average precision"],
            rows=[
                [
                    name,
                    r.positive or "each option",
                    _with_interval(r, "roc_auc"),
                    _with_interval(r, "average_precision"),
                ]
                for name, r in rankings.items()
            ],
        ),
        Table(
            title="Among the highest probabilities",
            columns=["Question", "Precision", "Recall", "Predicted", "Observed", "ECE"],
            rows=[
                [name, r.precision, r.recall, r.top_probability, r.top_rate, r.top_ece]
                for name, r in rankings.items()
            ],
            caption=f"Precision and recall when the top {budget} of rows are reviewed. Predicted "
            "rate, observed rate and ECE within the top 1%.",
        ),
    ]


def _with_interval(figures: Metrics | Ranking, name: str) -> str:
    ends = figures.intervals.get(name)
    return cell(getattr(figures, name)) + (f" ({span(ends)})" if ends else "")


def span(ends: Interval | None) -> str | None:
    return f"{cell(ends[0])} to {cell(ends[1])}" if ends else None


def cell(value: str | float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else f"{value:z,.3f}"


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold figures, and so line up on the right. The first holds names."""
    return [
        index > 0 and all(cell(row[index]).lstrip("+-")[:1] in "0123456789" for row in table.rows)
        for index in range(len(table.columns))
    ]
