"""What each threshold would find of a rare class, on the validation rows."""

from hdenet.model.predictions import Predictions
from hdenet.model.scores import Sweep
from hdenet_training.data.dataset import Rows

_IMBALANCED_SHARE = 0.3
_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)


def rare_class_sweep(predictions: Predictions, rows: Rows) -> Sweep | None:
    """Of the positive class, if one of two is rare."""
    target = predictions.target
    if target.positive is None or min(target.shares) >= _IMBALANCED_SHARE:
        return None
    probabilities = predictions.outputs[:, target.positive]
    return Sweep.of(rows.labels == target.positive, probabilities, rows.weights)


def threshold_table(sweep: Sweep, own: float) -> list[list[str]]:
    """With its header. `own` is the model's threshold."""
    lines = [["threshold", "precision", "recall"]]
    for threshold in sorted({*_THRESHOLDS, own}):
        i = sweep.place_of(threshold)
        found = (
            [f"{sweep.precision[i]:.3f}", f"{sweep.recall[i]:.3f}"] if i >= 0 else ["-", "0.000"]
        )
        lines.append([f"{threshold:g}", *found])
    return lines
