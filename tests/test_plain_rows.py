"""The usual JSON rows have a parser of their own, which must never differ from the general one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables import CUSTOMER, customers

ROWS = json.loads(customers(3000, seed=5).drop(columns="churn").to_json(orient="records"))
PRIMITIVES = st.one_of(
    st.sampled_from([None, True, 0, 2, -999, 1.5, 1e101, "", "NA", "unknown", "private", "FR"]),
    st.sampled_from(["2023-03-25T10:00:00Z", "2023-02-30", '"}, {"', "],", [1], {"a": {}}]),
    st.text(max_size=3),
)


def as_lists(rows):
    return {"columns": list(CUSTOMER), "data": [[row[name] for name in CUSTOMER] for row in rows]}


def answer(server, body, query=""):
    response = server.post(f"/predict{query}", content=body)
    return response.status_code, response.json()


@settings(max_examples=60)
@given(
    st.sampled_from([1, 3, 200, 1500]),
    st.permutations(list(ROWS[0])),
    st.lists(st.tuples(st.integers(0), st.sampled_from(list(ROWS[0])), PRIMITIVES), max_size=3),
    st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1, "ensure_ascii": False}]),
    st.sampled_from(["%s", ' {"rows" : %s }\n', '{"rows": %s, "note": []}']),
    st.sampled_from(["", "?on_error=row"]),
)
def test_rows_get_the_same_answer_as_lists(server, n_rows, keys, changes, style, envelope, query):
    rows = [{key: row[key] for key in keys} for row in ROWS[:n_rows]]
    for row, key, cell in changes:
        rows[-1 - row % n_rows][key] = cell
    expected = answer(server, json.dumps(as_lists(rows)), query)
    assert answer(server, envelope % json.dumps(rows, **style), query) == expected


def test_late_rows_of_a_long_body_keep_their_numbers(server):
    rows = [*ROWS[:2900], CUSTOMER | {"country": "FR"}, *ROWS[2901:]]
    warned = {i: p["warnings"] for i, p in enumerate(server.predict(rows)) if "warnings" in p}
    assert warned == {2900: ['column "country": unknown category "FR"']}
    rows[2950] = CUSTOMER | {"price": True}
    assert server.post("/predict", json=rows).json()["details"][0]["row"] == 2950


@pytest.mark.parametrize("extra", ['"}, {"', [{"a": 1}, {"a": 2}] * 9])
def test_a_long_body_is_not_cut_inside_a_cell(server, extra):
    assert server.predict([row | {"extra": extra} for row in ROWS]) == server.predict(ROWS)


@pytest.mark.parametrize("n_rows", [1, 3000])
@pytest.mark.parametrize(
    "form", ["[%s,]", "[%s]}", '{"rows": [%s]', "[%s]]", "[%s] x", "[%s\x0b]", "[,%s]", "[%s"]
)
def test_malformed_json_is_refused(server, form, n_rows):
    assert answer(server, form % json.dumps(ROWS[:n_rows])[1:-1])[0] == 400


def test_of_two_rows_keys_the_last_counts_as_in_any_json(server):
    status, reply = answer(
        server, f'{{"rows": {json.dumps(ROWS)}, "rows": [{json.dumps(CUSTOMER)}]}}'
    )
    assert (status, len(reply["predictions"])) == (200, 1)
