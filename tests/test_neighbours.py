"""Other rows can settle a cell or make it an error, but never change its value."""

import contextlib
import csv
import io
import json
import math
from operator import itemgetter

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hdenet.cells.arrays import read_numbers, refused
from hdenet.cells.notation import PLAIN
from hdenet.cells.numbers import to_number
from hdenet.errors import CellError
from tests.interfaces import as_arrow, as_csv
from tests.running import cli
from tests.tables import CUSTOMER

NUMBERS = ["5,300", "1.234", "53,5", "39.5", "1,200.5", "1.200,5", "70", "-nan", "12.5-", ""]
DATES = ["01/02/2023", "25/03/2023", "03/25/2023", "2023-02-01", "01.02.2023", "45010", "02-03-23"]
ROWS = st.fixed_dictionaries(
    {
        **{name: st.just(str(cell)) for name, cell in CUSTOMER.items()},
        **dict.fromkeys(["price", "größe", "a b"], st.sampled_from(["70", *NUMBERS])),
        "joined": st.sampled_from(["2023-02-01", *DATES]),
        "class": st.sampled_from(["Private", " private", "a;b", 'two\n"lines"', "Total"]),
    }
)
PLAIN_ROW = {name: str(cell) for name, cell in CUSTOMER.items()} | {"price": "70", "a b": "3"}
POINTS = PLAIN_ROW | {"price": "39.5", "joined": "03/25/2023"}
COMMAS = PLAIN_ROW | {"price": "53,5", "joined": "25/03/2023"}


def with_semicolons(rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([CUSTOMER, *map(itemgetter(*CUSTOMER), rows)])
    return text.getvalue().encode()


def as_xlsx(rows):
    pd.DataFrame(rows).to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


FILES = {
    "csv": as_csv,
    "semicolons": with_semicolons,
    "xlsx": as_xlsx,
    "parquet": lambda rows: pd.DataFrame(rows).to_parquet(),
    "json": lambda rows: json.dumps(rows).encode(),
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
}
BODIES = {
    "csv": ("text/csv", as_csv),
    "semicolons": ("text/csv", with_semicolons),
    "json": ("application/json", FILES["json"]),
    "arrow": (
        "application/vnd.apache.arrow.stream",
        lambda rows: as_arrow(pa.Table.from_pylist(rows)),
    ),
}


def among_neighbours(test):
    for cells in ({"größe": "5,300"}, {"a b": "1,234"}, {"a b": "1.234"}, {"joined": DATES[0]}):
        test = example(row=PLAIN_ROW | cells, crowds=[[POINTS], [COMMAS]])(test)
    crowds = st.lists(st.lists(ROWS, min_size=1, max_size=3), min_size=2, max_size=2)
    return settings(max_examples=8)(given(row=ROWS, crowds=crowds)(test))


def assert_one_answer(answer, row, crowds):
    """`answer` gives a row's probability, or None if the row is refused."""
    found = [answer([*crowd, row, *crowd], len(crowd)) for crowd in ([], *crowds)]
    found = [probability for probability in found if probability is not None]
    assert max(found, default=0) - min(found, default=0) < 1e-6


@pytest.mark.parametrize("form", FILES)
@among_neighbours
def test_a_row_of_a_file_has_one_answer_among_any_others(models, tmp_path, form, row, crowds):
    def answer(rows, i):
        (tmp_path / "rows").write_bytes(FILES[form](rows))
        command = ("predict", models / "customers.onnx", tmp_path / "rows", "--on-error", "row")
        table = cli(*command).table
        assert len(table) == len(rows)
        return None if table["error"][i] else float(table["probability_yes"][i])

    assert_one_answer(answer, row, crowds)


@pytest.mark.parametrize("form", BODIES)
@among_neighbours
def test_a_row_of_a_request_has_one_answer_among_any_others(server, form, row, crowds):
    def answer(rows, i):
        content_type, write = BODIES[form]
        headers = {"content-type": content_type}
        reply = server.post("/predict?on_error=row", content=write(rows), headers=headers)
        return reply.json()["predictions"][i].get("probabilities", {}).get("yes")

    assert_one_answer(answer, row, crowds)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"+-.e1 ()", "nan", "NaN", "inf", "ind", "0x"]), max_size=4))
def test_a_number_reads_the_same_in_bulk_and_alone(parts):
    text, expected = "".join(parts), math.inf
    with contextlib.suppress(CellError):
        expected = to_number(text)
    values = read_numbers(pa.array([text, "1.5"]), PLAIN)
    assert (math.inf if refused(values)[0] else values[0]) == pytest.approx(expected, nan_ok=True)
