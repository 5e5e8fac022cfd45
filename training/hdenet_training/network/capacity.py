"""Entropy-aware capacity allocation: Algorithm 1 of the HDE-Net paper."""

import math

import numpy as np

from hdenet.cells.arrays import Floats

K_MIN, K_MAX = 2, 8


def entropy(values: Floats) -> float:
    """Shannon entropy in bits.

    CHOICE: the paper does not say which histogram. This one has equal-width bins over the
    column's range, as many as Sturges' rule gives.
    """
    n_bins = math.ceil(math.log2(len(values))) + 1
    positions = (values - values.min()) / (np.ptp(values) or 1)
    shares = np.histogram(positions, n_bins, (0, 1))[0] / len(values)
    return float(-sum(share * math.log2(share) for share in shares if share))


def capacity(column: Floats, k_min: int = K_MIN, k_max: int = K_MAX) -> int:
    """How many decision nodes a numerical column gets."""
    values = column[~np.isnan(column)]
    if not len(values):
        return k_min
    # The nudge keeps 2 ** log2(3) from falling just short of 3.
    k_entropy = max(k_min, math.floor(2 ** entropy(values) + 1e-9))
    k_samples = max(k_min, math.floor(math.log2(len(values))))
    return min(k_max, k_entropy, k_samples)
