"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

It reaches AdamW's loss in far fewer steps, which pays for its extra matrix products.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_WIDEST_ROTATED_SIDE = 256  # a wider side keeps its own basis, as its QR would dominate the step
_STATISTICS_STEPS, _REFRESH_STEPS, _EARLY_REFRESHES = 4, 80, (5, 13, 33)
_STATISTICS_DECAY = 0.85


class Soap(torch.optim.Optimizer):
    """For stacks of matrices, [n_members, d_out, d_in]. The products are taken in `dtype`."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float],
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})
        self._dtype, self._n_steps = dtype, 0

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        self._n_steps += 1
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            correction = (1 - beta2**self._n_steps) ** 0.5 / (1 - beta1**self._n_steps)
            for weight in group["params"]:
                gradient, state = weight.grad.to(self._dtype), self.state[weight]
                if not state:
                    state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
                self._track_bases(gradient, state)
                left, right = state.get(("basis", 1)), state.get(("basis", 2))
                rotated = _rotate(gradient, left, right).float()
                state["square"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
                mean = state["mean"].lerp_(rotated, 1 - beta1)  # kept in the rotated basis
                step = (mean / state["square"].sqrt().add_(1e-9)).to(self._dtype)
                step = _rotate(step, left, right, back=True)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(step, alpha=-group["lr"] * correction)

    def _track_bases(self, gradient: Tensor, state: dict[Any, Tensor]) -> None:
        n = self._n_steps
        if n % _STATISTICS_STEPS != 1:
            return
        for axis, g in ((1, gradient), (2, gradient.mT)):
            if g.shape[1] > _WIDEST_ROTATED_SIDE:
                continue
            outer = (g @ g.mT).float()
            if n > 1:
                outer.add_(state["outer", axis], alpha=_STATISTICS_DECAY)
            state["outer", axis] = outer
            if n % _REFRESH_STEPS != 1 and n not in _EARLY_REFRESHES:
                continue
            size = outer.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None]
            outer = outer / (size + 1e-30) + 1e-6 * torch.eye(g.shape[1], device=g.device)
            if n == 1:
                basis = torch.linalg.eigh(outer.double()).eigenvectors.flip(2)
            else:  # one step of power iteration, with the squares following their directions
                old = state["basis", axis].float()
                power = outer @ old
                order = (old * power).sum(dim=1).argsort(dim=1, descending=True)
                state["square"] = state["square"].take_along_dim(order.unsqueeze(3 - axis), axis)
                basis = torch.linalg.qr(power.take_along_dim(order[:, None], 2)).Q
                turn = old.mT @ basis
                state["mean"] = turn.mT @ state["mean"] if axis == 1 else state["mean"] @ turn
                # A quiet direction may have taken over a busy one's mean. Over its own tiny square,
                # that would make a step thousands of times too long.
                state["square"].clamp_(min=state["mean"].square())
            state["basis", axis] = basis.to(self._dtype).contiguous()


def _rotate(x: Tensor, left: Tensor | None, right: Tensor | None, *, back: bool = False) -> Tensor:
    if left is not None:
        x = (left if back else left.mT) @ x
    return x if right is None else x @ (right.mT if back else right)
