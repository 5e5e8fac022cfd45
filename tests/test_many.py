"""Categories of very many levels, and tables of very many columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.metrics import log_loss, root_mean_squared_error

from hdenet import DataError, Predictor
from hdenet_training import HDENetClassifier, HDENetRegressor
from tests.fitting import dataset_of
from tests.running import Server, cli, inspect, records, train, trained

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")

N_SHOPS = 3000
EFFECTS = np.random.default_rng(99).normal(size=N_SHOPS)


def sales(n_rows, seed):
    rng = np.random.default_rng(seed)
    shops, a = rng.integers(N_SHOPS, size=n_rows), rng.normal(size=n_rows).round(3)
    y = EFFECTS[shops] + 2 * a + 0.5 * rng.normal(size=n_rows)
    return pd.DataFrame({"shop": [f"shop-{i:04}" for i in shops], "a": a, "y": y.round(3)})


SALES = sales(12_000, 0)
COUNTS = SALES["shop"].value_counts()


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shops")
    return trained(SALES, folder, "y", "--report", folder / "r.html", preset="default")


def test_a_level_of_a_few_rows_gets_nearly_the_best_estimate(shops):
    fresh, model = sales(5000, 1), Predictor(shops)
    by_shop = (SALES["y"] - 2 * SALES["a"]).groupby(SALES["shop"])
    posterior = (by_shop.sum() / (by_shop.size() + 0.25)).where(by_shop.size() > 1)
    best = fresh["shop"].map(posterior).fillna(0) + 2 * fresh["a"]
    error = root_mean_squared_error(fresh["y"], model.predict(fresh))
    assert error < 1.05 * root_mean_squared_error(fresh["y"], best)
    assert model.card.validation.scores["rmse"] == pytest.approx(error, rel=0.06)
    low, high = model.predict_interval(fresh)
    assert 0.87 < fresh["y"].between(low, high).mean() < 0.93


def test_rare_levels_are_known_without_their_names_and_single_ones_not_at_all(shops):
    data, strict = shops.read_bytes(), Predictor(shops, strict=True)
    assert [name for name in COUNTS.index[1:] if name.encode() in data] == []
    twice, once = (COUNTS.index[COUNTS.eq(n)][0] for n in (2, 1))
    same = strict.predict({"shop": [twice, f" {twice.upper()}"], "a": [0, 0]})
    assert same[0] == same[1]
    with pytest.raises(DataError, match="unknown category"):
        strict.predict([{"shop": once, "a": 0}])


def test_many_levels_are_served_explained_and_do_not_drift_by_themselves(shops):
    fresh = sales(4000, 2).drop(columns="y")
    fresh.loc[0, "shop"] = None
    with Server(shops) as server:
        found = [each["value"] for each in server.predict(records(fresh))]
        assert found == pytest.approx(Predictor(shops).predict(fresh), abs=1e-5)
        (explained,) = server.predict(records(fresh[1:2]), "/predict?explain=true")
        parts = explained["explanation"]
        assert parts["baseline"] + sum(parts["contributions"].values()) == pytest.approx(found[1])
        assert server.metric("hdenet_drift_psi", column="shop") < 0.1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_levels_that_mean_nothing_do_not_seem_to(n_classes):
    y = np.random.default_rng(5).integers(n_classes, size=5000)
    model = HDENetClassifier("fast", n_members=8, max_epochs=4).fit(SALES[["shop"]][:5000], y)
    assert model.predictor_.card.validation.scores["log_loss"] > np.log(n_classes) - 0.004


def test_the_papers_preset_gives_each_level_a_node_and_people_need_five_rows():
    column = dataset_of(SALES, "y", preset="paper").schema.columns[0]
    assert (len(column.categories), column.digests) == (COUNTS.ge(5).sum(), "")
    people = dataset_of(SALES.rename(columns={"shop": "customer_name"}), "y").schema.columns[0]
    assert people.n_levels == COUNTS.ge(5).sum()


def wide(n_rows, seed):
    """The rows, and each one's true probability. Two of the columns matter only as a pair."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n_rows, 260)).round(2)).add_prefix("c")
    others = {name: rng.choice(["a", "b"], n_rows) for name in ("kind", "idle")}
    x = pd.concat([pd.DataFrame(others), x], axis=1)
    chance = ndtr(1.5 * (x["c3"] + x["c41"] * x["c200"] + 1.5 * (x["kind"] == "a") - 0.7))
    return pd.concat([x, pd.Series(rng.random(n_rows) < chance, name="y")], axis=1), chance


def test_a_few_columns_are_found_among_many_and_all_stay_in_the_contract(tmp_path):
    options = "--report", tmp_path / "r.html", "--increasing", "c7"
    path, result = train(wide(1500, 0)[0], tmp_path, "y", *options)
    described, (fresh, chance) = inspect(path), wide(3000, 1)
    assert [column["name"] for column in described["columns"]] == list(fresh)[:-1]
    assert {"c3", "c41", "c200", "kind", "c7"}.isdisjoint(described["unused"])
    assert len(described["unused"]) > 230
    assert "a trial found a use for" in result.out

    model = Predictor(path)
    found = model.predict_proba(fresh)
    assert log_loss(fresh["y"], found) < log_loss(fresh["y"], chance) + 0.12
    assert np.array_equal(model.predict_proba(fresh.assign(**{described["unused"][-1]: 0})), found)
    fresh[:50].to_csv(tmp_path / "new.csv", index=False)
    table = cli("predict", path, tmp_path / "new.csv").table
    assert table.iloc[:, 1].to_numpy() == pytest.approx(found[:50, 0], abs=1e-5)


def test_choosing_among_columns_of_noise_does_not_flatter_the_scores():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 500)), rng.normal(size=600)
    model = HDENetRegressor("fast", n_members=8, max_epochs=3).fit(x, y)
    assert model.predictor_.card.validation.scores["r2"] < 0.03
