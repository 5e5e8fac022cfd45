"""The paper's hybrid optimisation: Riemannian Adam on the ball, and a Euclidean one elsewhere."""

import math
from typing import Any

import torch

from hdenet_training.network.ball import RiemannianAdam
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.soap import Soap
from hdenet_training.recipes import Recipe


class HybridOptimizer:
    def __init__(self, network: HDENet, recipe: Recipe, n_rows: int, dtype: torch.dtype) -> None:
        self._embeddings = embeddings = network.embeddings
        self._recipe = recipe
        rate, decay = recipe.learning_rate, recipe.weight_decay
        betas = (0.9, 0.95 if recipe.anneal else 0.999)
        curvature = list(embeddings.ball.parameters())
        node_group = {
            "lr": rate * recipe.node_rate,
            "weight_decay": 0 if recipe.node_prior else decay,
        }
        self._riemannian = RiemannianAdam(
            [
                {"params": [embeddings.nodes], **node_group},
                {"params": curvature, "lr": rate},  # decay would pull it to softplus(0), not flat
            ],
            betas=betas,
        )
        rotated = list(network.weights)[:-1] if recipe.optimizer == "soap" else []
        elsewhere = {*network.weights, network.column_scales, embeddings.nodes, *curvature}
        groups: list[dict[str, Any]] = [
            {"params": list(network.weights)[len(rotated) :], "weight_decay": decay},
            {"params": [p for p in network.parameters() if p not in elsewhere]},
            {"params": [network.column_scales], "lr": rate * recipe.scale_rate},
        ]
        self._optimizers = [
            self._riemannian,
            torch.optim.AdamW(groups, rate, betas, weight_decay=0, fused=True),
            *([Soap(rotated, rate, betas, decay, dtype)] if rotated else []),
        ]
        self._groups = [(g, g["lr"]) for each in self._optimizers for g in each.param_groups]
        self._parameters = list(network.parameters())

        device = embeddings.nodes.device
        priors, lassos, column_lassos = (
            torch.tensor(recipe.by_member(setting), device=device)
            for setting in ("node_prior", "node_lasso", "column_lasso")
        )
        # Linear routing's nodes are left free: a trend is what remains when the rest is gone.
        is_held = [r.kind != "linear" for r in embeddings.routings for _ in r.used[0]] + [True]
        held = torch.tensor(is_held, device=device)
        self._prior, self._lasso = torch.zeros(2, 1, embeddings.nodes.shape[1], device=device)
        number_priors, category_priors = embeddings.by_column(self._prior)
        number_priors[:], category_priors[:] = priors[:, None] * held, priors
        embeddings.by_column(self._lasso)[0][..., :-1] = lassos[:, None] * held[:-1]
        self._prior *= 4 / n_rows  # near the origin, a tangent is twice its point
        self._column_scales = network.column_scales
        self._column_lasso = column_lassos.view(-1, 1, 1, 1) * recipe.scale_rate

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        recipe, nodes = self._recipe, self._embeddings.nodes
        for group, rate in self._groups:
            group["lr"] = rate * rate_factor
        if recipe.node_prior and nodes.grad is not None:
            nodes.grad.addcmul_(nodes, self._prior)
        for optimizer in self._optimizers:
            optimizer.step()
        for parameter in self._parameters:
            parameter.grad = None

        rate = recipe.learning_rate * rate_factor
        if recipe.node_lasso:
            pull = (nodes * nodes).sum(0).add_(1e-20).rsqrt_().mul_(self._lasso[0])
            nodes.mul_(pull.mul_(-rate * recipe.node_rate / 2).add_(1).clamp_(min=0))
        if recipe.column_lasso:
            self._column_scales.sub_(self._column_lasso, alpha=rate).clamp_(min=0)
        # Project after both steps: a larger curvature shrinks the ball under the points.
        nodes.copy_(self._embeddings.ball.projx(nodes))


def rate_factor(recipe: Recipe, step: int, n_steps: int, n_epoch_steps: int) -> float:
    """A short warm-up and a cosine decay, if the recipe anneals."""
    if not recipe.anneal:
        return 1.0
    warmed = min(1.0, step / min(20, n_epoch_steps))
    return warmed * (1 + math.cos(math.pi * min(1.0, step / (n_steps + 1)))) / 2
