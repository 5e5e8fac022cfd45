"""Text for people: messages on stderr, and aligned tables."""

import math
import sys
from collections.abc import Mapping, Sequence

from hdenet.cells.durations import FORMS
from hdenet.columns.base import Column
from hdenet.errors import listing, percent, quote
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.schema import Card, Teaching
from hdenet.model.scores import main_score
from hdenet.model.targets import Target

Scores = Mapping[str, float]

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
    "relative_error": "relative error",
    "bias": "bias",
    "cover": "interval cover",
    "width": "interval width",
}
_SKIPPED = {
    "title": ("line", " above the header"),
    "header": ("more header row", ""),
    "row_names": ("column", " of row names, which the header leaves out"),
    "blank": ("blank row", ""),
    "totals": ("row", " of totals"),
    "footer": ("line", " below the table"),
}


def say(message: str) -> None:
    print(message, file=sys.stderr)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def say_skipped(skipped: Mapping[str, int]) -> None:
    for kind, (noun, place) in _SKIPPED.items():
        if skipped.get(kind):
            say(f"Skipped {count(skipped[kind], noun)}{place}.")


def aligned(rows: Sequence[Sequence[object]]) -> str:
    # A name from a file must not be able to move the cursor.
    cells = [[str(c) if str(c).isprintable() else repr(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def score_text(value: float | None, margin: float | None = None, like: float | None = None) -> str:
    """A score with its margin, in the digits that are worth reading; or in those `like` allows."""
    if value is None:
        return ""
    scale = margin or like
    if not scale:
        return f"{value:z,.2f}" if abs(value) >= 0.1 or abs(value) < 1e-12 else f"{value:.2g}"
    # Two digits of a margin that starts with 1 or 2, else one.
    scale = max(scale, abs(value) * 1e-5, 1e-11)
    n_decimals = math.ceil(math.log10(3 / scale))
    shown = [value, margin] if margin else [value]
    return " ± ".join(f"{round(x, n_decimals):z,.{max(0, n_decimals)}f}" for x in shown)


def score_table(
    columns: Mapping[str, Scores], margins: Mapping[str, Scores], level: float | None = USUAL_LEVEL
) -> str:
    """A column without `margins` of its own gets the digits of the first."""
    first = margins[next(iter(columns))]
    rows = [
        [
            title,
            *(
                score_text(scores.get(key), margins.get(name, {}).get(key), first.get(key))
                for name, scores in columns.items()
            ),
        ]
        for key, title in SCORE_NAMES.items()
        if any(key in scores for scores in columns.values())
    ]
    legend = "± is the margin of a 95% confidence interval."
    if not first:
        legend = "The margins are unknown: the rows or groups are too few, or the file is older."
    if "bias" in (shown := next(iter(columns.values()))):
        legend += "\n  Relative error and bias are shares of the labels' total."
    if "cover" in shown:
        legend += f"\n  The interval's level is {level:g}."
    return f"{aligned([['', *columns], *rows])}\n  {legend}"


def baseline_name(target: Target) -> str:
    constant = "median" if target.loss == "absolute" else "mean"
    return f"{'majority-class' if target.classes else constant} baseline"


def column_summary(column: Column) -> str:
    missing = f"; {percent(column.missing_share)} missing" if column.missing_share else ""
    return column.summary() + missing


def column_table(columns: Sequence[Column], left_out: Mapping[str, str]) -> str:
    used = [[column.name, column.TITLE, column_summary(column)] for column in columns]
    return aligned([*used, *([name, "left out", reason] for name, reason in left_out.items())])


def target_summary(target: Target) -> str:
    summary = f"Task: {target.task} of {quote(target.name)}"
    if target.unit:
        summary += f", in {'seconds' if target.unit in FORMS else quote(target.unit)}"
    if target.classes:
        summary += f", with the classes {listing(target.classes)}"
    if target.positive is not None:
        positive = quote(target.classes[target.positive])
        summary += f"; {positive} is positive, from a probability of {target.threshold:g}"
    for way, names in (("fall", target.increasing), ("rise", target.decreasing)):
        summary += f"; it cannot {way} with {listing(names)}" if names else ""
    return summary + "."


def model_summary(card: Card) -> str:
    """Which columns the network reads, and which teachers it had; empty if there is no news."""
    lines, schema = [], card.table
    if schema.unused:
        names = [column.name for column in schema.fed_columns]
        lines.append(
            f"Of {count(len(schema.columns), 'column')}, a trial found a use for {len(names):,}: "
            f"{listing(names)}. The others are read, and change nothing."
        )
    if teaching := card.teaching:
        lines += [f"{teaching_title(teaching)}:", aligned(teaching_table(card, teaching))]
    return "\n".join(lines)


def teaching_title(teaching: Teaching) -> str:
    if teaching.shipped == "ensemble":
        return "The file holds the ensemble of networks, since the student fell short of it"
    return (
        "The file holds the student, which learned from these teachers on the real rows and "
        f"{teaching.n_made_up_rows:,} made-up ones"
    )


def teaching_table(card: Card, teaching: Teaching) -> list[list[str]]:
    """With its header. They share their rows, so one digit more than usual is worth reading."""
    margin = card.validation.margins.get(loss := main_score(card.table.target), 0) / 10
    rows = [(each.name, f"{each.weight:.0%}", each.loss) for each in teaching.teachers]
    rows += [("their blend", "", teaching.blend_loss), ("student", "", teaching.student_loss)]
    shown = [[name, weight, score_text(value, like=margin)] for name, weight, value in rows]
    return [["teacher", "weight", SCORE_NAMES[loss]], *shown]


def validation_summary(card: Card) -> str:
    validation = card.validation
    columns = {
        "validation": validation.scores,
        baseline_name(card.table.target): validation.baseline,
        **({"test": card.test_scores} if card.test_scores else {}),
    }
    title = f"Validation scores on {count(validation.n_rows, 'row')} ({validation.method}):"
    margins = {"validation": validation.margins, "test": card.test_margins}
    return f"{title}\n{score_table(columns, margins)}"
