"""A count is a regression, and class codes are classes."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting import dataset_of
from tests.running import inspect, train, trained


def codes(*shares, start=0):
    return lambda rng, n: start + rng.choice(len(shares), n, p=np.array(shares) / sum(shares))


COUNTS = {
    "claims": lambda rng, n: rng.poisson(0.3, n),
    "visits": lambda rng, n: rng.negative_binomial(0.5, 0.3, n),
    "mostly none": lambda rng, n: rng.poisson(4, n) * (rng.random(n) < 0.25),
    "rarely none": lambda rng, n: rng.poisson(5, n),
    "payouts": lambda rng, n: 100 * rng.integers(1, 90, n) * (rng.random(n) < 0.06),
}
CLASSES = {
    "three": codes(59, 71, 48),
    "in order of frequency": codes(152, 124, 68),
    "digits": codes(*[1] * 10),
    "stars": codes(5, 5, 10, 25, 55, start=1),
    "quality": codes(10, 53, 681, 638, 199, 18, start=3),
    "statuses": lambda rng, n: rng.choice([200, 404, 500], n, p=[0.8, 0.15, 0.05]),
}


def table(labels, name="y"):
    return pd.DataFrame({"x": np.resize([0.5, 1.5, 4], len(labels)), name: labels})


def task_of(labels, name="y"):
    return dataset_of(table(labels, name), name).schema.target.task


@pytest.mark.parametrize("n", [200, 1000, 20_000])
@pytest.mark.parametrize("kind", [*COUNTS, *CLASSES])
def test_the_task_does_not_depend_on_the_size_of_the_sample(kind, n):
    labels = (COUNTS | CLASSES)[kind](np.random.default_rng(0), n)
    assert task_of(labels) == ("regression" if kind in COUNTS else "classification")


def test_a_name_that_says_count_or_class_decides():
    assert task_of(np.resize([0, 0, 0, 1], 200), "claim_count") == "regression"
    assert task_of(np.resize(range(30), 600), "class") == "classification"
    falling = np.repeat(range(6), [900, 40, 30, 15, 10, 5])
    assert task_of(falling, "failure_mode") == "classification"
    assert task_of(np.repeat(range(4), [1263, 461, 181, 95]), "visits") == "regression"
    assert task_of(np.repeat([0, 1], [190, 10]), "claims") == "regression"
    assert task_of(np.repeat([0, 1], [190, 10]), "has_claims") == "classification"


def test_a_target_that_could_be_either_stops_and_names_the_option(tmp_path):
    labels = np.repeat([0, 1, 2], [180, 12, 8])
    path, result = train(table(labels), tmp_path, "y")
    assert (result.code, path.exists()) == (2, False)
    assert "--task regression or --task classification" in result.err
    path = trained(table(labels), tmp_path, "y", "--task", "classification", quick=True)
    assert inspect(path)["classes"] == [0, 1, 2]
    assert task_of(labels, "visits") == "regression"
