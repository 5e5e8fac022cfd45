"""A cell means the same through every interface."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet.cells.notation import Notation
from hdenet.cells.numbers import to_number
from hdenet.columns.time import to_seconds
from hdenet.errors import CellError
from hdenet.model.names import locate
from tests.interfaces import Interfaces
from tests.tables import CUSTOMER

through_each = pytest.mark.parametrize("name", Interfaces.NAMES)

SAME = [
    ("model_config", "2", [2, 2.0, "2.0", " 2 "]),
    ("member", "true", [True, "True", "TRUE", 1]),
    ("member", "false", [False, "FALSE", 0]),
    ("postcode", "2116", [2116, 2116.0]),
    ("postcode", "10115", ["10,115", "10.115", "10 115"]),
    ("month", "01", [1, "1", 1.0]),
    ("class", "Private", [" Private", "private", "PRIVATE ", "Private."]),
    ("class", "Städtisch", ["Sta\u0308dtisch"]),
    ("class", None, ["?", "", " ", "unknown", math.nan]),
    ("a b", None, ["NA", "?", "n/a", " ", "NaN", math.nan, "unknown", -999, "-999.0", "-nan"]),
    ("price", 39.5, ["39.5", " 39.50 ", "3.95e1", "39,5", "$39.50"]),
    ("a b", -1.5, ["1.5-", "1,50-", "(1.5)"]),
    ("größe", 1200, ["1200", 1200.0, "1,200.0", "1 200"]),
    ("joined", "2023-03-25", ["25/03/2023", "3/25/23", "25.03.2023", "25 Mar 2023", "20230325"]),
    ("joined", "2023-03-25", [20230325, 1679702400, 1679702400000, "2023-03-25T05:30:00+05:30"]),
    ("joined", "2023-03-25", [45010, "45010", "25MAR2023", "25mar23:00:00:00"]),
]
DISTINCT = [("postcode", "02116", "2116"), ("country", "NA", None), ("holiday", "None", None)]
REFUSED = [
    *(("price", cell) for cell in (True, "abc", math.inf, "1e999", [1], "1_0", "1,234", "1.2.3")),
    *(("price", cell) for cell in ("12.-", "-12-", "nan(1)")),
    ("joined", "yesterday"),
    ("joined", "2023-03-25T22:00:00-05:00"),
    ("joined", "2023-02-30"),
    ("joined", "2023-02-01 25:30 pm"),
    ("joined", "2023-02-01 14:30:99"),
    ("joined", "01/02/2023"),
]
UNUSUAL = [
    ("price", 3950, "far outside the training range"),
    ("price", 1e39, "far outside the training range"),
    ("price", None, "never missing in training"),
    ("country", None, "never missing in training"),
    ("country", "FR", 'unknown category "FR"'),
    ("postcode", "002116", "unknown category"),
    ("model_config", True, "unknown category"),
    ("joined", "1923-03-25", "far outside the training range"),
]


@pytest.fixture(scope="module")
def interfaces(server, models, tmp_path_factory):
    return Interfaces(server, models / "customers.onnx", tmp_path_factory.mktemp("rows"))


@pytest.fixture(scope="module")
def strict(strict_server, models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    return Interfaces(strict_server, models / "customers.onnx", folder, strict=True)


def ask(interfaces, name, column, cell):
    return getattr(interfaces, name)([CUSTOMER | {column: cell}])


def differ(first, second):
    return np.abs(np.subtract(first.probabilities, second.probabilities)).max() > 1e-6


@through_each
def test_spellings_of_one_value_score_alike(interfaces, name):
    for column, clean, spellings in SAME:
        expected = ask(interfaces, "json", column, clean)
        for cell in spellings:
            if name in ("csv", "cli_csv") and cell is math.nan and column == "class":
                continue  # Python's csv module writes it as the word `nan`
            outcome = ask(interfaces, name, column, cell)
            assert (outcome.error, outcome.warnings) == (None, ""), (column, cell)
            assert not differ(outcome, expected), (column, cell)


@through_each
def test_look_alikes_that_training_told_apart_stay_apart(interfaces, name):
    for column, first, second in DISTINCT:
        known = ask(interfaces, name, column, first)
        assert known.warnings == ""
        assert differ(known, ask(interfaces, name, column, second)), column


@through_each
def test_a_cell_without_a_meaning_is_refused_by_row_and_column(interfaces, name):
    for column, cell in REFUSED:
        if (name, cell) == ("csv", "1,234") or (name, cell) == ("cli_csv", "1,234"):
            continue  # the file's other numbers show its decimal mark
        error = ask(interfaces, name, column, cell).error
        assert f'column "{column}"' in (error or ""), (column, cell)
        assert ("row 1" if name.startswith("cli") else "row 0") in error


@through_each
def test_an_unusual_cell_is_scored_with_a_warning_or_refused_if_strict(interfaces, strict, name):
    for column, cell, message in UNUSUAL:
        outcome = ask(interfaces, name, column, cell)
        assert sum(outcome.probabilities[0]) == pytest.approx(1)
        for text in (outcome.warnings, ask(strict, name, column, cell).error):
            assert f'column "{column}"' in text
            assert message in text


@pytest.mark.parametrize(("column", "cell", "message"), [*UNUSUAL, ("price", "abc", "number")])
def test_one_odd_cell_is_found_among_thousands_of_rows(strict, column, cell, message):
    rows = [CUSTOMER, CUSTOMER | {"a b": None}] * 2500  # which training also saw missing
    rows[4321] = CUSTOMER | {column: cell}
    error = strict.python(pd.DataFrame(rows)).error
    assert error.startswith(f'row 4321, column "{column}"')
    assert message in error


@pytest.mark.parametrize("column", CUSTOMER)
def test_a_column_of_nan_scores_like_one_of_none(interfaces, column):
    table = pd.DataFrame([CUSTOMER] * 100)
    nan, none = (interfaces.python(table.assign(**{column: cell})) for cell in (math.nan, None))
    assert not differ(nan, none)
    assert nan.warnings == none.warnings


@through_each
def test_an_absent_column_is_an_error_that_offers_the_near_name(interfaces, name):
    row = {"prize" if key == "price" else key: cell for key, cell in CUSTOMER.items()}
    error = getattr(interfaces, name)([row]).error
    assert 'column "price": is absent (the nearest name is "prize")' in error


@through_each
def test_names_match_in_any_order_case_and_spacing_among_extra_columns(interfaces, name):
    row = {f" {key.title()} ": cell for key, cell in reversed(CUSTOMER.items())} | {"extra": 1}
    assert not differ(getattr(interfaces, name)([row]), interfaces.json([CUSTOMER]))


@through_each
def test_names_match_whatever_separates_their_words(interfaces, name):
    other = {"a b": "A_B", "model_config": "Model Config"}
    row = {other.get(key, key): cell for key, cell in CUSTOMER.items()}
    assert not differ(getattr(interfaces, name)([row]), interfaces.json([CUSTOMER]))


def test_names_whose_numbers_differ_do_not_match():
    assert locate(["q1_1", "lag-1", "size_m2"], ["q11", "lag1", "Size (m2)"]) == [None, None, 2]


@pytest.mark.parametrize("n_rows", [2, 200])
@pytest.mark.parametrize(
    "dtype", ["int64", "float32", "Int64", "Float64", "category", "str", object]
)
def test_a_category_is_the_same_in_any_dtype(interfaces, dtype, n_rows):
    frame = pd.DataFrame([CUSTOMER] * n_rows)
    frame["model_config"] = pd.Series([2] * n_rows).astype(dtype)
    frame["joined"] = pd.to_datetime(frame["joined"])
    frame["a b"] = pd.array([pd.NA] * n_rows, "Float64")
    assert not differ(interfaces.python(frame), interfaces.json([CUSTOMER | {"a b": None}]))


def test_numbers_past_any_float_are_refused(server):
    for number in ("1e999", "9" * 400, "-Infinity"):
        body = pd.Series(CUSTOMER).to_json().replace("39.5", number)
        response = server.post("/predict", content=f"[{body}]")
        assert response.status_code == 422
        assert response.json()["details"][0]["column"] == "price"


@settings(max_examples=200)
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]))
def test_a_grouped_number_reads_as_written(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert to_number(text) == cents / 100


@settings(max_examples=500)
@given(st.text("0123456789.,-+eE/: ()%$'ap²٣", max_size=14))
def test_any_text_is_read_or_refused_and_a_plain_number_is_never_changed(text):
    for read in (to_seconds, to_number):
        try:
            value = read(text, Notation())
        except CellError:
            value = None
    try:
        plain = float(text)
    except ValueError:
        return
    assert value == plain or abs(plain) > 1e100
