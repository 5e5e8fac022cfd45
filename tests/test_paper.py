"""The paper's algorithm and equations, against values worked out apart from the code."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from hdenet.columns.category import MISSING_NODE, UNKNOWN_NODE
from hdenet_training.network.ball import Ball, ManifoldParameter, RiemannianAdam, geoopt
from hdenet_training.network.capacity import capacity, entropy
from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.optimization import HybridOptimizer
from hdenet_training.network.routing import Linear, Scaling
from hdenet_training.recipes import PAPER
from hdenet_training.stages import FitOptions
from hdenet_training.training import train
from tests.fitting import dataset_of
from tests.tables import planted


def ball_of(c):
    ball = Ball().double()
    ball.isp_c.data.fill_(math.log(math.expm1(c)))
    return ball


def test_entropy_of_a_half_and_two_quarters_is_one_and_a_half_bits():
    assert entropy(np.repeat([0.0, 0.0, 5.0, 10.0], 16)) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("values", "k"),
    [
        (np.zeros(100), 2),  # H = 0, so k_min
        (np.repeat([0.0, 0.0, 5.0, 10.0], 16), 2),  # floor(2 ** 1.5) = 2
        (np.repeat([0.0, 1.0, 2.0], 100), 3),  # three equal states
        (np.repeat([0.0, 1, 2, 3, 4], 200), 5),
        (np.arange(20.0), 4),  # entropy allows 5, but floor(log2(20)) = 4
        (np.r_[np.arange(20.0), np.full(500, np.nan)], 4),  # missing values do not count
        (np.arange(5000.0), 8),  # k_max
    ],
)
def test_algorithm_1_worked_by_hand(values, k):
    assert capacity(values) == k


@pytest.mark.parametrize("c", [0.3, 1.0, 2.5])
def test_equation_1_matches_the_arcosh_form_of_the_distance(c):
    u, v = np.array([0.1, -0.3, 0.2]), np.array([-0.4, 0.1, 0.25])
    stretch = 2 * c * np.sum((u - v) ** 2) / ((1 - c * u @ u) * (1 - c * v @ v))
    distance = ball_of(c).dist(torch.tensor(u), torch.tensor(v)).item()
    assert distance == pytest.approx(math.acosh(1 + stretch) / math.sqrt(c))


@pytest.mark.parametrize("c", [0.3, 1.0, 2.5])
def test_equation_2_matches_its_closed_form_and_is_twice_geoopts(c):
    point = torch.tensor([[0.3], [0.4]], dtype=torch.float64)  # of length 0.5
    length = 2 / math.sqrt(c) * math.atanh(math.sqrt(c) * 0.5)
    tangent = ball_of(c).tangent(point)[:, 0]
    assert tangent.tolist() == pytest.approx([0.6 * length, 0.8 * length])
    assert tangent.tolist() == pytest.approx((2 * ball_of(c).logmap0(point[:, 0])).tolist())


def test_equation_4_is_the_mean_of_the_weighted_log_maps():
    columns = [np.array([1.0, 3.0]), np.array([0.0, 8.0])]  # means 2 and 4, deviations 1 and 4
    routing = Linear(Scaling(columns, squash=False), [2, 3])
    embeddings = DecisionEmbeddings(PAPER, [routing], [])
    x = torch.tensor([[2.5, 12.0]])
    actual = embeddings(x, torch.empty(1, 0), None, embeddings.tangents(), torch.float32)[
        0, :, :, 0
    ]

    points = embeddings.by_column(embeddings.nodes)[0].detach().numpy()
    for j, (z_score, k) in enumerate([(0.5, 2), (2.0, 3)]):
        expected = np.zeros(12)
        for n in range(k):
            point = points[:, j, 0, n]
            norm = np.linalg.norm(point)
            weight = routing.a[j, n].item() * z_score + routing.b[j, n].item()
            expected += weight * 2 * math.atanh(norm) * point / norm / k
        assert actual[j].tolist() == pytest.approx(expected, abs=1e-5)


def test_riemannian_adam_takes_the_same_steps_as_on_geoopts_own_ball():
    torch.manual_seed(0)
    start, goal = torch.randn(2, 20, 5, dtype=torch.float64) * 0.12
    stock = geoopt.PoincareBall(torch.tensor(1.7, dtype=torch.float64))
    ours = ManifoldParameter(start.T.clone(), manifold=ball_of(1.7))
    theirs = ManifoldParameter(start.clone(), manifold=stock)
    optimizer = RiemannianAdam([ours, theirs], lr=0.05)
    for _ in range(25):
        optimizer.zero_grad()
        ((ours.T - goal).square().sum() + (theirs - goal).square().sum()).backward()
        optimizer.step()
    assert (theirs - start).abs().max() > 0.1
    assert torch.allclose(ours.T, theirs, atol=1e-8)


def test_points_stay_inside_the_ball_while_its_curvature_grows():
    recipe = replace(PAPER, learning_rate=0.2)
    embeddings = DecisionEmbeddings(recipe, [], [30])
    optimizer = HybridOptimizer(HDENet(recipe, embeddings, 2), recipe, 100, torch.float32)
    for _ in range(60):
        (-embeddings.nodes.square().sum() - embeddings.ball.c).backward()
        optimizer.step(1.0)
        assert (embeddings.ball.c * embeddings.nodes.square().sum(dim=0)).max() < 1
    assert embeddings.ball.c > 5


def test_the_paper_preset_trains_its_curvature_and_the_nodes_the_table_never_reaches():
    dataset = dataset_of(planted(400).drop(columns="amount"), "y")
    options = FitOptions("paper", {"max_epochs": 15, "weight_decay": 0.0})
    fit = train(dataset, options).fits[0]
    embeddings = fit.network.embeddings
    numbers, categories = embeddings.by_column((embeddings.nodes - fit.initial.nodes).detach())

    assert [tuple(w.shape) for w in fit.network.weights] == [
        (1, 384, 72),
        (1, 384, 384),
        (1, 2, 384),
    ]
    assert abs(embeddings.ball.c.item() - 1) > 1e-4
    assert numbers[..., -1].norm(dim=0).min() > 1e-4
    assert categories[:, [MISSING_NODE, UNKNOWN_NODE]].norm(dim=0).min() > 1e-4
