"""Text for people: messages on stderr, and aligned tables."""

import sys
from collections.abc import Mapping, Sequence

from hdenet.errors import listing, quote
from hdenet.model import times
from hdenet.model.schema import Card, CategoryColumn, Column, NumberColumn, Target

SCORE_NAMES = {
    "accuracy": "accuracy",
    "precision": "precision (macro)",
    "recall": "recall (macro)",
    "f1": "F1 (macro)",
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
}


def say(message: str) -> None:
    print(message, file=sys.stderr)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def say_skipped(n_title_rows: int, n_blank_rows: int) -> None:
    if n_title_rows:
        say(f"Skipped {count(n_title_rows, 'line')} above the header.")
    if n_blank_rows:
        say(f"Skipped {count(n_blank_rows, 'blank row')}.")


def aligned(rows: Sequence[Sequence[object]]) -> str:
    # A name from a file must not be able to move the cursor.
    cells = [[str(c) if str(c).isprintable() else repr(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def score_text(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2e}" if 1e-12 < abs(value) < 1e-3 else f"{value:,.4f}"


def score_table(columns: Mapping[str, Mapping[str, float]]) -> str:
    rows = [
        [title, *(score_text(scores.get(key)) for scores in columns.values())]
        for key, title in SCORE_NAMES.items()
        if any(key in scores for scores in columns.values())
    ]
    return aligned([["", *columns], *rows])


def baseline_name(task: str) -> str:
    return "mean baseline" if task == "regression" else "majority-class baseline"


def column_summary(column: Column) -> str:
    if isinstance(column, CategoryColumn):
        summary = listing(column.categories)
        if column.rare_share:
            summary += f"; {column.rare_share:.1%} too rare to learn"
    elif isinstance(column, NumberColumn):
        summary = f"{column.low:.10g} to {column.high:.10g}"
    else:
        parts = ", ".join(["trend", *column.parts])
        summary = f"{times.iso(column.low)} to {times.iso(column.high)} ({parts})"
        if column.unit:
            summary += "; read from numbers, which --numerical would keep"
    return summary + (f"; {column.missing_share:.1%} missing" if column.missing_share else "")


def column_table(columns: Sequence[Column], left_out: Mapping[str, str]) -> str:
    kinds = {"number": "numerical", "category": "categorical", "time": "time"}
    used = [[column.name, kinds[column.kind], column_summary(column)] for column in columns]
    return aligned([*used, *([name, "left out", reason] for name, reason in left_out.items())])


def target_summary(target: Target) -> str:
    summary = f"Task: {target.task} of {quote(target.name)}"
    if target.classes:
        summary += f", with the classes {listing(target.classes)}"
    if target.positive is not None:
        positive = quote(target.classes[target.positive])
        summary += f"; {positive} is positive, from a probability of {target.threshold:g}"
    return summary + "."


def validation_summary(card: Card) -> str:
    validation = card.validation
    columns = {
        "validation": validation.scores,
        baseline_name(card.table.target.task): validation.baseline,
        **({"test": card.test_scores} if card.test_scores else {}),
    }
    title = f"Validation scores on {count(validation.n_rows, 'row')} ({validation.method}):"
    return f"{title}\n{score_table(columns)}"
