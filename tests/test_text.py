"""Text columns, from detection to every interface."""

import base64
import json
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet import Predictor
from hdenet.cells import words
from hdenet_training import HDENetClassifier, HDENetRegressor
from hdenet_training.text import learning
from tests.fitting import dataset_of
from tests.interfaces import Interfaces
from tests.running import Server, cli, inspect, records, train, trained

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")

# For each script: what joins its words, the letters of its filler, and a good and a bad word.
SCRIPTS = {
    "latin": (" ", "abcdefghijklmnop", "excellent", "terrible"),
    "cyrillic": (" ", "абвгдежзиклмн", "отлично", "ужасно"),
    "arabic": (" ", "ابتثجحخدذرزسش", "ممتاز", "فظيع"),
    "devanagari": (" ", "कखगघचछजझटठड", "बढ़िया", "ख़राब"),
    "chinese": ("", "的一是在不了有和人这中大为上个国我以要他", "优秀", "糟糕"),
    "thai": ("", "กขคงจฉชซญฎฏฐ", "ยอดเยี่ยม", "แย่มาก"),
}


def reviews(n_rows, seed=0, script="latin"):
    """The label is whether the good word or the bad one stands among the filler."""
    space, letters, good, bad = SCRIPTS[script]
    rule, rng = np.random.default_rng(99), np.random.default_rng(seed)
    filler = ["".join(rule.choice(list(letters), 4)) for _ in range(200)]
    is_good = rng.random(n_rows) < 0.5
    texts = [
        space.join(rng.permutation([*rng.choice(filler, 8), good if flag else bad]))
        for flag in is_good
    ]
    labels = np.where(is_good, "yes", "no")
    return pd.DataFrame({"review": texts, "x": rng.normal(size=n_rows).round(3), "y": labels})


def kinds(frame, target="y", **options):
    dataset = dataset_of(frame, target, **options)
    return {column.name: column.kind for column in dataset.schema.columns} | dataset.left_out


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    frame = reviews(1500)
    frame.loc[::20, "review"] = None
    frame.loc[1:200:20, "review"] = "the very same private sentence"
    return trained(frame, tmp_path_factory.mktemp("text"), "y", name="reviews")


@pytest.fixture(scope="module")
def served(model):
    with Server(model) as running:
        yield running


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_is_detected_and_learned(script):
    frame, fresh = reviews(600, 0, script), reviews(300, 1, script)
    fitted = HDENetClassifier("fast", n_members=4).fit(frame[["review", "x"]], frame["y"])
    assert fitted.score(fresh[["review", "x"]], fresh["y"]) > 0.95


def test_a_job_title_never_seen_is_placed_by_its_words():
    rng, ranks = np.random.default_rng(0), {"Jr.": -10, "": 0, "Sr.": 15, "Chief": 40}
    fields = "Police", "Fire", "Health", "Tax", "Park"
    jobs = [f"{field} {role}" for field in fields for role in ("Officer", "Clerk")]
    titles = {
        f"{rank} {job} {'I' * grade}".strip(): 50 + pay + 3 * i + 4 * grade
        for rank, pay in ranks.items()
        for i, job in enumerate(jobs)
        for grade in range(4)
    }
    unseen = titles.pop("Sr. Police Officer II")
    chosen = rng.choice(list(titles), 1500)
    pay = np.array([titles[title] for title in chosen]) + rng.normal(size=1500)
    fitted = HDENetRegressor("fast").fit(pd.DataFrame({"title": chosen}), pay)
    asked = ["Sr. Police Officer II", "SR POLICE OFFICER II"]
    assert fitted.predict(pd.DataFrame({"title": asked})) == pytest.approx([unseen] * 2, abs=3)


def test_ids_and_the_like_stay_out_and_clean_categories_stay_categories():
    rng, n = np.random.default_rng(0), 600
    names = ["".join(rng.choice(list("abcdefghij"), 5)).title() for _ in range(60)]
    people = [" ".join(rng.choice(names, 2)) for _ in range(n)]
    found = kinds(
        reviews(n).assign(
            email=[f"{p.replace(' ', '.')}{i}@example.org" for i, p in enumerate(people)],
            uuid=["-".join(rng.bytes(k).hex() for k in (4, 2, 2, 2, 6)) for _ in range(n)],
            link=[f"https://example.org/{p.replace(' ', '/')}/{i}" for i, p in enumerate(people)],
            order=[f"ORDER {i:06} {rng.integers(10**6)}" for i in range(n)],
            dial=[f"+44 20 {rng.integers(1000, 9999)} {i:04}" for i in range(n)],
            customer_name=people,
            patient=people,
            sender=[f"{p} <{p.replace(' ', '.')}@example.org>" for p in people],
            tags=["|".join(rng.choice(names, 3)) for _ in range(n)],
            region=rng.choice([f"{a} {b}" for a in names[:4] for b in names[4:8]], n),
        )
    )
    assert {name: kind for name, kind in found.items() if " " not in kind} == {
        "review": "text",
        "x": "number",
        "tags": "text",
        "region": "category",
    }


def test_the_options_force_text_or_keep_it_out(tmp_path):
    frame = reviews(200).assign(word=lambda f: f["review"].str.replace(" ", ""))
    card = inspect(
        trained(frame, tmp_path, "y", "--text", "word", "--ignore", "review", quick=True)
    )
    assert [(c["name"], c["kind"]) for c in card["columns"]] == [("x", "number"), ("word", "text")]
    fitted = HDENetClassifier("fast", text=["word"], max_epochs=1).fit(frame[["word"]], frame["y"])
    assert fitted.predictor_.card.table.columns[0].kind == "text"
    assert "both" in train(frame, tmp_path, "y", "--text", "word", "--numerical", "word")[1].err


@pytest.mark.parametrize("n_different", [1200, 150])
def test_noise_validates_at_chance_and_does_no_harm(n_different):
    def table(seed):
        rng = np.random.default_rng(seed)
        texts = rng.choice(reviews(n_different, 7)["review"], 1200)
        x = pd.DataFrame({"note": texts, "x": rng.normal(size=1200)})
        return x, x["x"] + rng.normal(size=1200)

    (x, y), (fresh, truth) = table(0), table(1)
    alone = HDENetRegressor("fast").fit(x[["note"]], y).predictor_.card.validation
    assert alone.scores["rmse"] > 0.99 * alone.baseline["rmse"]
    with_text, without = (
        HDENetRegressor("fast").fit(x[names], y).score(fresh[names], truth)
        for names in (["note", "x"], ["x"])
    )
    assert with_text > without - 0.015


def test_a_folds_members_see_nothing_of_that_folds_labels():
    frame = reviews(600)
    dataset = dataset_of(frame, "y")
    folds = dataset.split(4, 0).folds
    before = learning.learn_text(dataset, folds, 0).coordinates
    dataset.rows.labels[folds == 2] = 1 - dataset.rows.labels[folds == 2]
    after = learning.learn_text(dataset, folds, 0).coordinates
    np.testing.assert_array_equal(before[:, 2], after[:, 2])
    assert np.abs(before[:, 1] - after[:, 1]).max() > 0.1


def test_rows_past_the_sample_get_the_same_quality(monkeypatch):
    monkeypatch.setattr(learning, "_MOST_ROWS", 400)
    frame = reviews(1200)
    fitted = HDENetClassifier("fast", n_members=4).fit(frame[["review"]], frame["y"])
    assert fitted.predictor_.card.validation.scores["accuracy"] > 0.95


def test_hashes_are_fixed_functions_of_the_words():
    text = "Ｓr. POLICE—Straße?好"
    expected = [b"sr", b"police", b"strasse", b"?", "好".encode()]
    assert words.split(text) == expected
    own, pairs = words.Tokens.of([text]).hashes.tolist()
    assert own == [0, *map(zlib.crc32, expected)]
    assert pairs[1] == (own[1] * 0x9E3779B1 + own[2]) % 2**32 ^ 0x7F4A7C15
    threes, fours = words.runs([b"ab"])[0].tolist()
    for run, found in ((" ab", threes[2]), (" ab ", fours[2])):
        assert found == sum(ord(c) * 0x9E3779B1**k for k, c in enumerate(run[::-1], 1)) % 2**32


@pytest.mark.parametrize("name", Interfaces.NAMES)
def test_every_interface_gives_a_text_the_same_answer(served, model, tmp_path, name):
    texts = ['Excellent, "really"\nexcellent!', "térrible terrible 😀", "", "2.0", "qqq"]
    rows = [{"review": text, "x": 0.5} for text in texts]
    outcome = getattr(Interfaces(served, model, tmp_path), name)(rows)
    expected = [Predictor(model).predict_proba([row])[0] for row in rows]
    np.testing.assert_allclose(outcome.probabilities, expected, atol=1e-6)
    assert (expected[0][1] > 0.9, expected[1][1] < 0.1, outcome.warnings) == (True, True, "")


@settings(max_examples=60)
@given(st.lists(st.none() | st.text(max_size=40) | st.sampled_from(SCRIPTS["latin"]), min_size=1))
def test_a_text_scores_the_same_alone_and_among_others(model, texts):
    predictor = Predictor(model)
    rows = [{"review": text, "x": 0} for text in texts] + records(reviews(60, 5))
    alone = [predictor.predict_proba([row])[0] for row in rows[: len(texts)]]
    np.testing.assert_allclose(predictor.predict_proba(rows)[: len(texts)], alone, atol=1e-6)


def test_a_bad_cell_fails_its_own_row(served):
    cells = ["excellent", ["a"], "x " * 50_001, "terrible " * 11_000]
    found = served.predict([{"review": c, "x": 0} for c in cells], "/predict?on_error=row")
    assert [row.get("label") for row in found] == ["yes", None, None, "no"]
    assert "the limit is 100,000" in found[2]["error"]


def test_the_file_holds_no_word_of_the_text(model):
    (_, column) = sorted(Predictor(model).card.table.columns, key=lambda c: c.kind)
    stored = model.read_bytes() + base64.b64decode(column.hashes) + base64.b64decode(column.vectors)
    assert len(column.frequent) == 1
    assert not any(word in stored for word in (b"private", b"excellent", b"terrible"))


def test_text_is_described_explained_and_has_a_working_example(served, model):
    described = served.get("/models/reviews").json()
    assert len(json.dumps(described)) < 5000
    assert "words on average" in cli("inspect", model).out
    assert "Text, in any script" in served.get("/openapi.json").text
    assert served.get("/v2/models/reviews").json()["inputs"][0]["datatype"] == "BYTES"
    assert "warnings" not in served.predict([described["example"]])[0]
    (found,) = served.predict([{"review": "excellent", "x": 0}], "/predict?explain=true")
    explanation = found["explanation"]
    parts = explanation["contributions"]
    total = explanation["baseline"] + sum(parts.values())
    assert total == pytest.approx(found["probabilities"][explanation["label"]], abs=1e-5)
    assert abs(parts["review"]) > 0.3 > 0.05 > abs(parts["x"])


def test_drift_is_quiet_on_like_text_and_sees_another_language(model):
    with Server(model) as server:
        like = reviews(1500, 3)
        like.loc[::20, "review"] = None
        server.predict(records(like))
        assert server.metric("hdenet_drift_psi", column="review") < 0.1
        server.predict(records(reviews(1500, 3, "cyrillic")))
        assert server.metric("hdenet_drift_psi", column="review") > 0.25


@pytest.mark.parametrize(
    "options",
    [("--time", "day"), ("--split", "part"), ("--preset", "paper"), ("--preset", "best")],
)
def test_text_works_with_each_way_to_validate_and_in_the_report(tmp_path, options):
    days = pd.date_range("2024-01-01", periods=500)
    frame = reviews(500).assign(day=days, part=np.resize(["train"] * 3 + ["val", "test"], 500))
    report = ("--report", tmp_path / "r.html", "--time-limit", 4)
    path = trained(frame, tmp_path, "y", *options, *report)
    reviews(200, 1).assign(day=days[0], part="val").to_csv(tmp_path / "new.csv", index=False)
    assert cli("evaluate", path, tmp_path / "new.csv", "--json").json["roc_auc"] > 0.9
    assert "words on average" in (tmp_path / "r.html").read_text()


def test_a_seed_repeats_the_file():
    frame = reviews(300)
    first, second = (
        HDENetClassifier("fast", max_epochs=2).fit(frame[["review"]], frame["y"]) for _ in "ab"
    )
    assert first.predictor_.data == second.predictor_.data


def test_a_sentence_that_comes_twice_stays_on_one_side_of_the_split():
    rng, once = np.random.default_rng(0), reviews(400)["review"]
    x = pd.DataFrame({"review": [*once, *(once.str.upper() + "!")], "x": rng.normal(size=800)})
    fitted = HDENetClassifier("fast").fit(x, np.tile(rng.integers(2, size=400), 2))
    assert fitted.predictor_.card.validation.scores["roc_auc"] < 0.6


def test_one_overlong_cell_does_not_stop_training():
    frame = reviews(100)
    frame.loc[3, "review"] = "word " * 30_000
    assert kinds(frame)["review"] == "text"
