import itertools
import math

import numpy as np
import pandas as pd
import pytest

from hdenet import Predictor
from hdenet.model.cell_checks import Encoded
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import background
from hdenet.model.explanations import N_BACKGROUND_ROWS
from hdenet.model.extras import Extras
from tests.running import DEMO, PENGUIN, cli, records
from tests.tables import planted

ROWS = planted(20, seed=2)


def exact_shapley(model, row, k):
    starts, n = background(model.schema, N_BACKGROUND_ROWS), len(row)
    worth = {
        known: model.predict(np.where(known, row, starts)).outputs[:, k].mean(dtype=float)
        for known in itertools.product([False, True], repeat=n)
    }
    return [
        sum(
            (worth[*known[:j], True, *known[j + 1 :]] - value) / (n * math.comb(n - 1, sum(known)))
            for known, value in worth.items()
            if not known[j]
        )
        for j in range(n)
    ]


def test_contributions_are_close_to_exact_shapley_values():
    model = CompiledModel.open(DEMO)
    rows = background(model.schema, 25)
    explained = model.score(Encoded(rows), Extras(explain=True))
    found = np.column_stack([explained.explanations.contributions[n] for n in model.encoder.names])
    exact = [exact_shapley(model, row, k) for row, k in zip(rows, explained.chosen, strict=True)]
    assert np.abs(found - exact).mean() < 0.01
    assert np.abs(found - exact).max() < 0.05


@pytest.mark.parametrize("name", ["planted", "amounts"])
def test_only_the_planted_columns_get_credit(models, name):
    sizes = (
        Predictor(models / f"{name}.onnx").explain(ROWS).filter(like="contribution_").abs().mean()
    )
    assert (
        sizes.filter(like="noise").max()
        < sizes[["contribution_x", "contribution_colour"]].min() / 8
    )


def test_every_interface_gives_the_same_contributions_and_they_add_up(server, models, tmp_path):
    predictor = Predictor(models / "planted.onnx")
    frame = predictor.explain(ROWS)
    positive = predictor.classes[predictor.card.table.target.positive]
    parts = frame.filter(like="contribution_")
    total = frame["baseline"] + parts.sum(axis=1)
    np.testing.assert_allclose(total, frame[f"probability_{positive}"], atol=1e-6)

    ROWS.to_csv(tmp_path / "t.csv", index=False)
    printed = cli("predict", models / "planted.onnx", tmp_path / "t.csv", "--explain").table
    pd.testing.assert_frame_equal(printed, frame, check_dtype=False, atol=1e-6)
    (reply,) = server.predict(records(ROWS[7:8]), "/models/planted/predict?explain=true")
    assert reply["explanation"]["label"] == positive
    assert list(reply["explanation"]["contributions"].values()) == pytest.approx(
        parts.loc[7], abs=1e-6
    )


def test_a_value_and_the_likeliest_of_three_classes_are_explained(server):
    (reply,) = server.predict(records(ROWS[:1]), "/models/amounts/predict?explain=true")
    parts = reply["explanation"]
    assert parts["baseline"] + sum(parts["contributions"].values()) == pytest.approx(
        reply["value"], abs=1e-3
    )
    row = Predictor(DEMO).explain([PENGUIN]).iloc[0]
    assert row["baseline"] + row.filter(like="contribution_").sum() == pytest.approx(
        row["probability_Adelie"]
    )
