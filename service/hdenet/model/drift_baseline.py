"""What drift is judged against, and how much of it the luck of training's sample explains."""

import math

from hdenet.columns.histograms import Baseline
from hdenet.model.schema import Card

SMOOTHING = 1e-4
"""Added to both shares inside PSI's logarithm, since either may be zero."""

_ONE_IN_A_THOUSAND = 3.09  # standard deviations


def baselines(card: Card) -> list[Baseline]:
    """For each column in graph order, and last for the predictions."""
    n_rows = card.table.n_described_rows or card.n_rows
    mix, n_predictions = card.validation.predictions, card.validation.n_rows
    if not card.table.target.classes:
        mix = mix.coarser(n_predictions)
    columns = [column.baseline(n_rows) for column in card.table.graph_columns]
    return [*columns, Baseline(mix, 0.0, 0.0, n_predictions)]


def noise(baseline: Baseline) -> float:
    """A PSI that the luck of training's sample alone is unlikely to reach."""
    has_others = bool(baseline.missing_share + baseline.unusual_share)
    k = max(1, len(baseline.histogram.shares) - 1 + has_others)
    # PSI times n is chi-squared; this is Wilson and Hilferty's formula for its quantile.
    quantile = k * (1 - 2 / (9 * k) + _ONE_IN_A_THOUSAND * (2 / (9 * k)) ** 0.5) ** 3
    unseen = min(1, 4 / baseline.n_rows)  # a share that the sample may have missed altogether
    return float(max(quantile / baseline.n_rows, unseen * math.log(1 + unseen / SMOOTHING)))
