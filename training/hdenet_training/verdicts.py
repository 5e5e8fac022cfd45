"""What the validation rows say that a model's owner should know."""

import numpy as np

from hdenet.errors import quote
from hdenet.model.predictions import Predictions
from hdenet.model.schema import Validation
from hdenet.model.scores import Sweep, main_score
from hdenet_training.data.dataset import Rows
from hdenet_training.notes import Note

_USEFUL_LOSS_SHARE = 0.995
_FEW_FLAGS = 0.05  # for each row of the rare class


def verdicts(
    validation: Validation, predictions: Predictions, rows: Rows, *, has_time_limit: bool
) -> list[Note]:
    notes, loss = [], main_score(predictions.target)
    if validation.scores[loss] > _USEFUL_LOSS_SHARE * validation.baseline[loss]:
        text = "On the validation rows the model is no better than the baseline"
        cures = (f"a longer {name} may help." for name in ("--time-limit", "time_limit"))
        notes.append(Note(f"{text};", True, *cures) if has_time_limit else Note(f"{text}.", True))
    if note := _unflagged(predictions, rows):
        notes.append(note)
    return notes


def is_clearly_better(first: Predictions, second: Predictions, rows: Rows) -> bool:
    """In squared error, by over a standard error of the paired difference."""
    ours, theirs = ((each.outputs[:, 0] - rows.labels) ** 2 for each in (first, second))
    gains = rows.weights * (theirs - ours)
    return bool(gains.mean() > gains.std() / len(gains) ** 0.5)


def _unflagged(predictions: Predictions, rows: Rows) -> Note | None:
    """Offers the threshold with the best F1 for the rare class, in few digits."""
    target = predictions.target
    if target.positive is None:
        return None
    rare = int(np.argmin(target.shares))
    is_rare, n_flagged = rows.labels == rare, int((predictions.chosen == rare).sum())
    if n_flagged >= _FEW_FLAGS * is_rare.sum():
        return None
    sweep = Sweep.of(is_rare, predictions.outputs[:, rare].astype(np.float64), rows.weights)
    best = sweep.thresholds[
        np.argmax(sweep.hits / (sweep.hits + sweep.false_alarms + sweep.hits[-1]))
    ]
    digit = 10 ** (np.floor(np.log10(max(best, 1e-9))) - 1)
    cut = max(digit, np.floor(best / digit * (1 - 1e-6)) * digit)
    i = sweep.place_of(cut)
    offered = f"{cut if rare == target.positive else 1 - cut:.12g}"
    how_often = "almost never" if n_flagged else "never"
    return Note(
        f"At the threshold {target.threshold:g} the model {how_often} "
        f"predicts {quote(target.classes[rare])} on the validation rows. At {offered} it finds "
        f"{sweep.recall[i]:.0%} of them, and {sweep.precision[i]:.0%} of its flags are right. To "
        "use that,",
        is_warning=True,
        option=f"pass --threshold {offered} to train or to predict, or send ?threshold={offered}",
        parameter=f"pass threshold={offered}",
    )
