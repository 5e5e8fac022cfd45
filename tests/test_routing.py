"""Numerical embeddings: the worked example, and each way in which they are known to break."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from hdenet import DataWarning
from hdenet_training import HDENetClassifier, HDENetRegressor
from hdenet_training.network import bins
from hdenet_training.network.routing import Periodic, Piecewise, Scaling, build_routings
from hdenet_training.recipes import ENSEMBLE
from hdenet_training.stages import FitOptions
from hdenet_training.training import train
from tests.fitting import dataset_of

RNG = np.random.default_rng


def weights(routing, x):
    return routing(torch.tensor([[[x]]], dtype=torch.float32)).flatten().tolist()


def test_piecewise_encoding_matches_the_worked_example():
    routing = Piecewise("quantile", [np.array([0.0, 10, 20, 50, 100])])
    assert weights(routing, 35) == pytest.approx([1, 1, 0.5, 0])
    assert weights(routing, 1e9) == [1, 1, 1, 1]
    assert weights(routing, -1e9) == [0, 0, 0, 0]


def test_periodic_weights_are_the_sine_and_cosine():
    routing = Periodic("periodic", Scaling([np.array([-1.0, 1.0])], squash=False), 1, 1.0)
    routing.frequencies.data.fill_(0.25)
    assert weights(routing, 2 / 3) == pytest.approx([math.sqrt(3) / 2, 0.5])


@pytest.mark.parametrize("sigma", [0.05, 4.0])
def test_frequencies_are_drawn_with_the_given_sigma(sigma):
    torch.manual_seed(0)
    routing = Periodic("periodic", Scaling([np.zeros(1)], squash=True), 4000, sigma)
    assert routing.frequencies.std().item() == pytest.approx(sigma, rel=0.05)


def test_quantile_bins_hold_equal_shares():
    assert bins.quantile_edges(np.arange(1.0, 101), 4).tolist() == [1, 25, 50, 75, 100]


def test_ties_neither_make_empty_bins_nor_use_up_the_others():
    edges = bins.quantile_edges(np.r_[np.zeros(9500), np.arange(1.0, 501)], 16)
    assert (np.diff(edges) > 0).all()
    assert len(edges) >= 15


def test_tree_bins_find_a_threshold_and_nothing_in_noise():
    x = np.arange(1000.0)
    assert bins.tree_edges(x, x > 731, 16, 2).tolist() == [0, 731, 732, 999]
    assert bins.tree_edges(x, RNG(0).integers(0, 2, 1000), 16, 2).tolist() == [0, 999]


def test_bins_come_from_training_rows_only():
    x = np.linspace(0, 1, 400)
    part = np.tile(["train", "val"], 200)
    frame = pd.DataFrame({"x": np.where(part == "val", x + 5, x), "y": x > 0.5, "part": part})
    dataset = dataset_of(frame, "y", split="part")
    network = train(dataset, FitOptions("fast", {"max_epochs": 1})).networks[0]
    column = dataset.schema.columns[0]
    for routing in (r for r in network.embeddings.routings if isinstance(r, Piecewise)):
        tops = (routing.low + 1 / routing.slope)[routing.used] * column.scale + column.center
        assert tops.max() <= 1.001


def test_pure_noise_scores_like_chance_on_the_validation_rows():
    aucs = []
    for seed in range(3):
        x, y = RNG(seed).normal(size=(1500, 12)), RNG(seed + 9).integers(0, 2, 1500)
        aucs.append(HDENetClassifier("fast").fit(x, y).predictor_.card.validation.scores["roc_auc"])
    assert np.mean(aucs) < 0.545


def test_a_wide_table_gets_coarser_bins():
    recipe = replace(ENSEMBLE, routings=("quantile",), n_bins=64)
    (routing,) = build_routings(recipe, RNG(0).normal(size=(200, 1000)), np.zeros(200), 0)
    assert routing.used.shape == (1000, 8)


@pytest.mark.parametrize("kind", ["quantile", "tree", "periodic", "plr"])
def test_each_routing_learns_a_step_and_stays_bounded_far_outside_the_range(kind):
    x = RNG(0).uniform(0, 1, (1000, 1))
    model = HDENetRegressor("fast", routings=[kind], max_epochs=12).fit(x, 10.0 * (x[:, 0] > 0.6))
    assert model.predict([[0.3], [0.8]]) == pytest.approx([0, 10], abs=1)
    with pytest.warns(DataWarning):
        assert np.abs(model.predict([[1e30], [-1e30]])).max() < 30


def test_differences_between_nearly_equal_columns_are_learned():
    rng = RNG(0)
    y = rng.integers(0, 2, 900)
    x = rng.normal(size=(900, 1)) + 1e-3 * (rng.normal(size=(900, 8)) + np.outer(y, [2, -2] * 4))
    model = HDENetClassifier("fast").fit(x[:700], y[:700])
    assert roc_auc_score(y[700:], model.predict_proba(x[700:])[:, 1]) > 0.95
