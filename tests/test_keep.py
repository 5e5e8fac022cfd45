"""`?keep=` returns the caller's own columns."""

import io

import pandas as pd
import pyarrow as pa
import pytest

from tests.interfaces import ARROW, as_arrow
from tests.tables import CUSTOMER

CELLS = ["007", 7, 2**70, 1.5, True, None, "", " 100%b \n", "=1+1", "größe", {"a": [1]}]


def test_json_cells_come_back_unchanged_beside_the_same_predictions(server):
    for cells in (CELLS, CELLS[:-1], CELLS[:-1] * 400):  # each takes another parser
        rows = [{"my id": cell, **CUSTOMER, "n": i} for i, cell in enumerate(cells)]
        found = server.predict(rows, "/predict?keep=my%20id&keep=price&keep=n&keep=n")
        kept = [prediction.pop("kept") for prediction in found]
        assert repr(kept) == repr([{"my id": r["my id"], "price": 39.5, "n": r["n"]} for r in rows])
        assert found == server.predict(rows)


def test_a_failed_row_keeps_its_id(server):
    rows = [CUSTOMER | {"id": "a", "price": "dear"}, {"id": "b"}, CUSTOMER, CUSTOMER | {"id": "d"}]
    found = server.predict(rows, "/predict?keep=id&on_error=row")
    assert [each["kept"]["id"] for each in found] == ["a", "b", None, "d"]
    assert ["error" in each for each in found] == [True, True, True, False]


def test_csv_keeps_zeros_and_holds_formulas_as_text(server):
    ids = ["007", "1.50", "=HYPERLINK(1)", "a,b"]
    frame = pd.DataFrame([CUSTOMER] * 4).assign(id=ids, price=[1, 2, 3, "dear"])
    request = {"content": frame.to_csv(index=False), "params": {"keep": "id", "on_error": "row"}}
    reply = server.post("/predict", **request, headers={"content-type": "text/csv"})
    assert [each["kept"]["id"] for each in reply.json()["predictions"]] == ids
    headers = {"content-type": "text/csv", "accept": "text/csv"}
    table = pd.read_csv(
        io.StringIO(server.post("/predict", **request, headers=headers).text), dtype=str
    )
    assert list(table)[:2] == ["id", "prediction"]
    assert table["id"].tolist() == ["007", "1.50", "'=HYPERLINK(1)", "a,b"]


def test_arrow_keeps_types(server):
    own = {"id": pa.array([2**63 + 1, None], pa.uint64()), "at": pa.array([0, 1], pa.date32())}
    table = pa.table(pa.Table.from_pylist([CUSTOMER] * 2).to_pydict() | own)
    request = {"content": as_arrow(table), "params": {"keep": ["id", "at"]}}
    reply = server.post("/predict", **request, headers={"content-type": ARROW, "accept": ARROW})
    assert pa.ipc.open_stream(reply.content).read_all().select([0, 1]) == pa.table(own)
    reply = server.post("/predict", **request, headers={"content-type": ARROW})
    assert reply.json()["predictions"][0]["kept"] == {"id": 2**63 + 1, "at": "1970-01-01"}


def test_a_small_body_cannot_ask_for_a_huge_reply(server):
    ids = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 90_000])
    table = pa.Table.from_pylist([CUSTOMER] * 2000).append_column("id", ids)
    reply = server.post(
        "/predict?keep=id", content=as_arrow(table), headers={"content-type": ARROW}
    )
    assert reply.status_code == 413


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/predict?keep=ids", 422, 'column "ids": is absent'),
        ("/predict?keep=prediction", 400, "the output has a column of that name"),
        ("/invocations?keep=id", 400, "no place for kept columns"),
    ],
)
def test_what_cannot_be_kept_is_named(server, path, status, message):
    row = CUSTOMER | {"id": 1, "prediction": 2}
    reply = server.post(path, json=[row], headers={"accept": "text/csv"})
    assert reply.status_code == status
    assert message in " ".join(map(str, reply.json().values()))
