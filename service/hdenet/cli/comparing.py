"""Whether one model is better than another on the same rows."""

from dataclasses import replace
from typing import Any

from hdenet.cells.arrays import Floats
from hdenet.cli.display import SCORE_NAMES, aligned, score_text
from hdenet.model.predictions import Predictions
from hdenet.model.scores import jackknife, main_score, scores

Scored = tuple[Predictions, Floats]
"""With the labels, as that model numbers its classes."""


def compare(new: Scored, old: Scored, weights: Floats) -> dict[str, Any]:
    """Both are scored on each subset of the rows, so the luck that they share cancels out."""
    target, old_target = new[0].target, old[0].target
    has_same_classes = {*map(repr, target.classes)} == {*map(repr, old_target.classes)}
    if has_same_classes and target.positive is not None:  # so that both AUCs are of one class
        positive = old_target.classes.index(target.classes[target.positive])
        old = replace(old[0], target=old_target.model_copy(update={"positive": positive})), old[1]

    def differences(rows: Any) -> dict[str, float]:
        first, second = (
            scores(p.take(rows), labels[rows], weights[rows]) for p, labels in (new, old)
        )
        shared = first.keys() & (second if has_same_classes else ("accuracy", "log_loss"))
        return {name: first[name] - second[name] for name in first if name in shared}

    found = differences(slice(None))
    margins = jackknife(differences, len(weights), new[0].outputs.shape[1])
    loss = main_score(new[0].target)
    return {
        "scores": scores(*old, weights),
        "difference": found,
        "margins": margins,
        "judged_by": loss,
        "verdict": verdict(found, margins, loss),
    }


def verdict(differences: dict[str, float], margins: dict[str, float], loss: str) -> str:
    if abs(differences[loss]) > margins.get(loss, float("inf")):
        return "better" if differences[loss] < 0 else "worse"
    return "unclear"


def summary(comparison: dict[str, Any], new_scores: dict[str, float]) -> str:
    found, margins = comparison["difference"], comparison["margins"]
    rows = [
        [
            title,
            *(
                score_text(s[key], like=margins.get(key))
                for s in (new_scores, comparison["scores"])
            ),
            score_text(found[key], margins.get(key)),
        ]
        for key, title in SCORE_NAMES.items()
        if key in found
    ]
    loss = SCORE_NAMES[comparison["judged_by"]]
    said = {
        "better": f"The new model is better: its {loss} is lower by more than the margin.",
        "worse": f"The new model is worse: its {loss} is higher by more than the margin.",
        "unclear": f"Neither model is clearly better: these rows cannot tell their {loss} apart.",
    }[comparison["verdict"]]
    table = aligned([["", "new", "old", "new less old"], *rows])
    return f"{table}\n{said}"
