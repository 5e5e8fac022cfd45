"""Sources that carry a value in an unusual way."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hdenet import DataError, Predictor
from hdenet_training import HDENetClassifier
from tests.running import cli, inspect, train, trained

N = 120
LABELS = np.resize(["a", "b", "b"], N)
DAYS = pd.date_range("2023-01-01", periods=N, freq="3D")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    frame = pd.DataFrame(
        {
            "x": np.linspace(0.5, 2000, N),
            "city": np.resize(["São Paulo", "Ürümqi", "Total", "°C"], N),
            "day": DAYS.strftime("%d/%m/%Y"),
            "y": LABELS,
        }
    )
    return trained(frame, tmp_path_factory.mktemp("odd"), "y", "--na", "0", quick=True)


def predict(model, text, *options):
    (path := model.with_name("rows")).write_text(text)
    return cli("predict", model, path, *options)


@pytest.mark.parametrize("city", ["São Paulo", "Ürümqi", "°C"])
def test_one_short_row_of_utf_8_is_utf_8(model, city):
    assert predict(model, f"x,city,day\n5,{city},2023-02-01\n").table["warnings"][0] == ""


def test_neighbours_may_make_a_cell_an_error_but_never_change_it(model):
    row = "1.234,Total,01/02/2023"
    alone = predict(model, f"x,city,day\n{row}\n").out
    assert alone == predict(model, "x,city,day\n1.2340,Total,2023-02-01\n").out
    assert alone == predict(model, f'x,city,day,tags,other\n{row},"1,2",03/25/2023\n').out
    assert "--decimal" in predict(model, f'x,city,day\n{row}\n"12,5",°C,2023-02-01\n').err
    assert "--date-order" in predict(model, f"x,city,day\n{row}\n5,°C,03/25/2023\n").err


@pytest.mark.parametrize("row", ["lots,Total,soon", "lots,°C,soon", "(null),°C,", "tbd,,unknown"])
def test_a_record_that_starts_a_table_with_bad_cells_is_no_header(model, row):
    rows = "".join(f"{i},Total,2023-02-01\n" for i in range(9))
    assert 'row 1 (line 2), column "x"' in predict(model, f"x,city,day\n{row}\n{rows}").err


def test_a_last_record_is_no_total_because_one_of_its_numbers_is_a_sum(model):
    rows = "°C,1,2023-02-01,1\n°C,2,2023-02-01,1\nTotal,7,2023-02-01,2\n"
    assert len(predict(model, f"city,x,day,n\n{rows}").table) == 3
    doubtful = predict(model, f"city,x,day,n\n{rows[:-2]}\n", "--on-error", "row").table
    assert ["row of totals" in error for error in doubtful["error"]] == [False, False, True]


def test_a_whole_last_row_called_total_is_a_record(model):
    assert len(predict(model, "city,x,day\n°C,1,2023-02-01\nTotal,2,2023-02-01\n").table) == 2


def test_a_json_line_may_have_a_field_called_data(model):
    line = '{"x": 5, "city": "Total", "day": "2023-02-01", "data": []}\n'
    assert len(predict(model, line * 2).table) == 2


def test_a_missing_token_applies_to_a_time_sent_as_a_number(model):
    table = Predictor(model)([{"x": 5, "city": "Total", "day": day} for day in (0, "0", None)])
    assert len(set(table["probability_a"].to_pylist())) == 1


def test_a_databases_infinite_date_is_refused_by_row(model):
    days = pa.array([19_400, 2**31 - 1], pa.int32()).cast(pa.date32())
    with pytest.raises(DataError, match='row 1, column "day"'):
        Predictor(model).predict(pa.table({"x": [5, 5], "city": ["Total"] * 2, "day": days}))


def test_an_empty_line_in_a_table_of_one_column_is_a_missing_value(tmp_path):
    path = trained(
        pd.DataFrame({"x": np.linspace(0, 1, N), "y": LABELS}), tmp_path, "y", quick=True
    )
    assert [bool(w) for w in predict(path, "x\n1\n\n0.5\n\n").table["warnings"]] == [
        False,
        True,
        False,
    ]


def test_blank_rows_in_a_request_are_counted(server):
    body = "x,colour,noise0,noise1,noise2,noise3\n,,,,,\n1,red,0,0,0,0\n"
    reply = server.post(
        "/models/planted/predict", content=body, headers={"content-type": "text/csv"}
    )
    assert (len(reply.json()["predictions"]), reply.headers["x-blank-rows"]) == (1, "1")


def test_several_kinds_of_spreadsheet_error_do_not_make_numbers_categories(tmp_path):
    cells = [*["#DIV/0!", "#VALUE!", "#REF!", "#NUM!"] * 5, *np.linspace(0, 1, N - 20)]
    assert "--na" in train(pd.DataFrame({"x": cells, "y": LABELS}), tmp_path, "y")[1].err


def test_parquets_own_types_keep_their_meaning(tmp_path):
    codes = [Decimal(1234567890123456780 + i % 2) for i in range(N)]
    columns = {
        "code": codes,
        "depth": np.resize(np.float32([-999.9, 1.5, 2.5]), N),
        "opens": np.resize([datetime.time(9), datetime.time(14, 30)], N),
        "logical": np.resize(["TRUE", "FALSE", "NA"], N),
        "y": LABELS,
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    options = ("--categorical", "code", "--na=-999.9")
    path = trained(tmp_path / "t.parquet", tmp_path, "y", *options, quick=True)
    code, depth, opens, logical = inspect(path)["columns"]
    assert code["categories"] == ["1234567890123456780", "1234567890123456781"]
    assert depth["low"] == 1.5
    assert (opens["kind"], opens["low"], opens["high"]) == ("time_of_day", 32_400, 52_200)
    assert logical["missing_share"] == pytest.approx(1 / 3)


def test_periods_and_intervals_read_alike_in_short_and_long_frames():
    frame = pd.DataFrame({"month": DAYS.to_period("M"), "band": pd.cut(np.arange(N), 3)})
    fitted = HDENetClassifier("fast", max_epochs=1).fit(frame, LABELS)
    assert [column.kind for column in fitted.predictor_.card.table.columns] == ["time", "category"]
    np.testing.assert_allclose(
        fitted.predict_proba(frame[:5]), fitted.predict_proba(frame)[:5], atol=1e-6
    )
