"""Fitting one network, with early stopping on validation rows."""

import copy
import math
import time
from dataclasses import dataclass

import torch
from torch import Tensor

from hdenet.errors import HdenetError
from hdenet.model.schema import Schema
from hdenet_training.data.splits import ALWAYS_TRAINED
from hdenet_training.network.calibration import member_factors
from hdenet_training.network.constraints import Constraints
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.network.examples import Examples, Lessons
from hdenet_training.network.hardware import working_dtype
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.optimization import HybridOptimizer, rate_factor
from hdenet_training.network.routing import build_routings
from hdenet_training.network.totals import shift_members
from hdenet_training.progress import OnStep
from hdenet_training.recipes import Recipe

_BATCHES_PER_EPOCH = 40
_MIN_EPOCH_STEPS = 8  # a tiny table is passed over several times in an epoch
_MAX_EPOCH_ROWS = 400_000  # and a huge one is sampled
_VALIDATION_TILE = 512
_MIN_GAIN, _MIN_GAIN_SHARE = 1e-5, 2e-3  # a smaller fall in the loss does not renew the patience


@dataclass
class Fit:
    recipe: Recipe
    network: HDENet
    validation_outputs: Tensor
    """[n_outputs, n_validation_rows], each from the members that never saw the row."""
    train_losses: list[float]
    validation_losses: list[float]
    kept_epoch: int
    initial: DecisionEmbeddings


def build_network(recipe: Recipe, schema: Schema, examples: Examples) -> HDENet:
    n_classes = len(schema.target.classes)
    routings = []
    if examples.numbers.shape[1]:
        trained = examples[examples.folds == ALWAYS_TRAINED].to(torch.device("cpu"))
        routings = build_routings(
            recipe,
            trained.numbers.numpy(),
            trained.labels.numpy(),
            n_classes,
            has_monotone=bool(schema.target.increasing or schema.target.decreasing),
        )
    sizes = [column.n_nodes for column in schema.fed_columns if column.n_nodes]
    texts = [column.n_coordinates for column in schema.fed_columns if column.n_coordinates]
    first, n_quantiles = examples.loss.first_outputs(), examples.loss.n_quantiles
    embeddings = DecisionEmbeddings(recipe, routings, sizes, texts)
    network = HDENet(recipe, embeddings, len(first), n_quantiles)
    network.biases[-1].data[:] = first[:, None]
    network.weights[-1].data[:, len(first) - n_quantiles :] = 0
    return network.to(examples.labels.device)


def left_out_folds(recipe: Recipe, n_folds: int) -> Tensor:
    """[n_members, 1]: the fold that each never trains on."""
    return (torch.arange(recipe.n_members) // recipe.n_kinds % n_folds)[:, None]


def fit(
    recipe: Recipe,
    schema: Schema,
    examples: Examples,
    deadline: Deadline,
    on_epoch: OnStep,
    lessons: Lessons | None = None,
) -> Fit:
    """At the deadline, the best weights so far are kept.

    A student trains on `lessons`, and is only validated on the examples.
    """
    device = examples.labels.device
    dtype = working_dtype(device)
    network = build_network(recipe, schema, examples)
    constraints = Constraints(schema, network)
    initial = copy.deepcopy(network.embeddings).cpu()
    average = copy.deepcopy(network).eval()

    n_folds = len(examples.fold_range)
    left_out = left_out_folds(recipe, n_folds).to(device)
    validation, real = examples.validation(), examples.trainable()
    trainable = lessons or real
    n_rows = len(trainable)
    smallest, largest = recipe.batch_rows
    n_batch = 2 ** round(math.log2(max(1, n_rows / _BATCHES_PER_EPOCH)))
    n_batch = min(n_rows, max(smallest, min(largest, n_batch)))
    n_epoch_steps = max(_MIN_EPOCH_STEPS, min(n_rows, _MAX_EPOCH_ROWS) // n_batch)
    n_epoch_steps = recipe.n_epoch_steps or n_epoch_steps
    n_passes = math.ceil(n_epoch_steps * n_batch / n_rows)

    optimizer = HybridOptimizer(network, recipe, n_rows, dtype)
    parameters: list[Tensor] = list(network.parameters())
    averaged: list[Tensor] = list(average.parameters())
    train_losses: list[float] = []
    losses: list[float] = []
    best: list[Tensor] = []
    lowest, to_beat, best_epoch, kept_epoch = math.inf, math.inf, 0, 0
    n_epochs, step = recipe.max_epochs, 0
    while (epoch := len(losses)) < n_epochs and epoch - best_epoch <= recipe.patience:
        started = time.monotonic()
        order = torch.cat([torch.randperm(n_rows) for _ in range(n_passes)])
        shuffled = trainable[order[: n_epoch_steps * n_batch].to(device)]
        shuffled.blank_some_cells()
        total = torch.zeros((), device=device)
        for start in range(0, len(shuffled), n_batch):
            step += 1
            batch = shuffled[start : start + n_batch]
            outputs = network(batch.numbers, batch.categories, batch.texts, dtype)
            shares = batch.weights * (batch.folds != left_out)
            loss = _backward(batch, outputs, shares)
            constraints.drop_futile_gradients()
            optimizer.step(rate_factor(recipe, step, n_epochs * n_epoch_steps, n_epoch_steps))
            constraints.apply()
            total += loss
            window = max(1.0, min(recipe.averaged_epochs * n_epoch_steps, (step + 3) / 4))
            with torch.no_grad():
                torch._foreach_lerp_(averaged, parameters, 1 / window)
            if step == 1:
                deadline.start()
                started = time.monotonic()
            if deadline.seconds_left < 0:
                break
        train_losses.append(float(total) / int((shuffled.folds != left_out).sum()) * n_batch)
        outputs = _validation_outputs(average, validation, left_out, dtype)
        losses.append(validation_loss(validation, outputs.sum(dim=0)))
        if losses[-1] < to_beat:
            best_epoch, to_beat = epoch, losses[-1] * (1 - _MIN_GAIN_SHARE) - _MIN_GAIN
        lowest = min(lowest, losses[-1])
        if losses[-1] <= lowest * (1 + recipe.tolerance):
            kept_epoch, best = epoch, [parameter.detach().clone() for parameter in averaged]
        # Shorten the schedule to the time that is left, so that the rate still gets to anneal.
        # The first epoch is the slowest, so a later one may lengthen the schedule again.
        n_more = deadline.seconds_left / max(1e-6, time.monotonic() - started)
        n_epochs = int(min(recipe.max_epochs, len(losses) + n_more))
        on_epoch(len(losses), max(n_epochs, len(losses)), losses[-1])

    if not best:
        raise HdenetError("training diverged; try a lower learning rate")
    for parameter, value in zip(averaged, best, strict=True):
        parameter.data.copy_(value)
    shift_members(average, real, left_out)
    outputs = _validation_outputs(average, validation, left_out, torch.float32).cpu()
    # Part of an ensemble is more overconfident than all of it, so a temperature is fitted only
    # where every member left the validation rows out.
    calibrate = bool(schema.target.classes) and n_folds == 1 and recipe.n_members > 1
    factors = member_factors(
        outputs, validation.to(outputs.device), recipe.n_kinds, calibrate=calibrate
    )
    average = average.cpu().requires_grad_(False)
    average.scale_outputs(factors)
    return Fit(
        recipe, average, (outputs * factors).sum(dim=0), train_losses, losses, kept_epoch, initial
    )


def _backward(batch: Examples, outputs: Tensor, shares: Tensor) -> Tensor:
    """Gives the members' summed loss. `shares` weighs each member's rows."""
    values, pinball = batch.objectives(outputs)
    by_member = (values * shares).mean(dim=1)
    total = loss = by_member.sum()
    if pinball is not None:
        # The value's gradient shrinks with its error and theirs does not, so it is made to.
        sizes = by_member.detach().clamp(0, 1).sqrt()
        total = loss + ((pinball * shares).mean(dim=1) * sizes).sum()
    total.backward()
    return loss.detach()


def validation_loss(validation: Examples, outputs: Tensor) -> float:
    return float(validation.losses(outputs[None]).sum() / validation.weights.sum())


@torch.no_grad()
def _validation_outputs(
    network: HDENet, validation: Examples, left_out: Tensor, dtype: torch.dtype
) -> Tensor:
    """[n_members, n_outputs, n_rows]: terms that sum to the mean of the members a row is new to."""
    tangents, pieces = network.embeddings.tangents(), []
    for start in range(0, len(validation), _VALIDATION_TILE):
        tile = validation[start : start + _VALIDATION_TILE]
        unseen = (tile.folds == left_out)[:, None]
        outputs = network(tile.numbers, tile.categories, tile.texts, dtype, tangents)
        pieces.append(outputs * unseen / unseen.sum(dim=0))
    return torch.cat(pieces, dim=2)
