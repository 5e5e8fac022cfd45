"""A table as people save it gives the result of the clean one."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet.tables import delimited
from tests.interfaces import Interfaces
from tests.running import cli, inspect, probabilities, records, train, trained
from tests.tables import CUSTOMER, CUSTOMER_OPTIONS, customers

FRAME = customers(120, seed=1)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts).encode()


def csv_of(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, **options}).encode()


def grouped(separator):
    return FRAME.assign(größe=[f"{size:,}".replace(",", separator) for size in FRAME["größe"]])


def dated(form):
    return FRAME.assign(joined=pd.to_datetime(FRAME["joined"]).dt.strftime(form))


def workbook(**sheets):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name]["A1"] = "Export"
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def arff():
    kinds = dict.fromkeys(["price", "größe", "a b"], "numeric")
    kinds |= {"country": "{NA, DE, US}", "joined": 'date "yyyy-MM-dd"'}
    attributes = [f"@attribute '{name}' {kinds.get(name, 'string')}" for name in FRAME]
    rows = [",".join("?" if c is None else repr(c) for c in row.values()) for row in records(FRAME)]
    return lines("% Customers", "@RELATION\tcustomers", *attributes, "@data", *rows)


TOTALS = pd.DataFrame([{"customer_id": "Total", **FRAME[["price", "größe"]].sum()}])
TEXT_FORMS = {
    "tabs": csv_of(sep="\t"),
    "pipes": csv_of(sep="|"),
    "semicolons": csv_of(sep=";"),
    "decimal commas": csv_of(sep=";", decimal=","),
    "quoted decimal commas": csv_of(decimal=","),
    "thousands commas": csv_of(grouped(",")),
    "thousands points": csv_of(grouped("."), sep=";", decimal=","),
    "thousands spaces": csv_of(grouped("\u00a0")),
    "dates with points": csv_of(dated("%d.%m.%Y")),
    "all quoted": csv_of(quoting=1),
    "bom": CLEAN.encode("utf_8_sig"),
    "utf-16": FRAME.to_csv(index=False, sep="\t").encode("utf_16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": csv_of(lineterminator="\r\n"),
    "cr": csv_of(lineterminator="\r"),
    "title rows": lines("Customers, by month", "Exported:,2024-01-05", "", HEADER, *LINES),
    "padded title": lines("Customers" + "," * 12, "," * 12, HEADER, *LINES),
    "sep line": b"sep=;\n" + csv_of(sep=";"),
    "blank rows": lines(HEADER, "", *LINES[:5], "  ", "," * 12, *LINES[5:], "," * 12, "", ""),
    "trailing separators": lines(*(line + "," for line in [HEADER, *LINES])),
    "on the rows only": lines(HEADER, *(line + "," for line in LINES)),
    "on the header only": lines(HEADER + ",", *LINES),
    "on some rows": lines(HEADER, LINES[0] + ",,", *LINES[1:]),
    "spaces after commas": csv_of(sep="\t", quoting=2).replace(b"\t", b", "),
    "spaces around cells": csv_of(sep=";").replace(b";", b" ; "),
    "index column": csv_of(index=True),
    "codes above the names": lines(",".join(f"X{i}" for i in range(13)), HEADER, *LINES),
    "units below the names": lines(HEADER, ",EUR,m²,%" + "," * 9, *LINES),
    "no units": lines(HEADER, ",-,-,-" + "," * 9, *LINES),
    "rule below the names": lines(HEADER, ",".join(["-----"] * 13), *LINES),
    "header again": lines(HEADER, *LINES[:50], "\ufeff" + HEADER, *LINES[50:]),
    "row count": lines(HEADER, *LINES, "", "(120 rows affected)", "", "Completion time: 10:04"),
    "padded note": lines(HEADER, *LINES, "Source: our own books" + "," * 12),
    "note apart": lines(HEADER, *LINES, "", "All figures are provisional, and may change"),
    "totals": csv_of(pd.concat([FRAME, TOTALS])),
    "totals without a label": csv_of(pd.concat([FRAME, TOTALS.drop(columns="customer_id")])),
    "R's row names": csv_of(
        FRAME.rename(index="r{}".format), index=True, index_label=False, quoting=2
    ),
    "rows that count": lines(
        HEADER[9:].replace("id", "who", 1), *(f"{i},{x}" for i, x in enumerate(LINES))
    ),
    "markdown": lines(
        *(
            f"| {x} |"
            for x in [
                HEADER.replace(",", "|"),
                "|".join(["---"] * 13),
                *csv_of(sep="|", header=False).decode().splitlines(),
            ]
        )
    ),
    "margins": csv_of(pd.concat([FRAME, TOTALS.assign(customer_id="All")])),
    "totals and averages": csv_of(
        pd.concat([FRAME, TOTALS, pd.DataFrame([{"customer_id": "Average", "price": 55}])])
    ),
    "spaces and a count": csv_of(sep=" ", quoting=2) + b"\n(120 rows affected)\n",
    "spaces": csv_of(sep=" ", quoting=2),
    "aligned by spaces": csv_of(sep="\t", quoting=2).replace(b"\t", b"   ").replace(b"\n", b" \n "),
    "code fence": lines("```csv", HEADER, *LINES, "```"),
    "header case": lines(HEADER.title().replace(",", " , "), *LINES),
}
FILE_FORMS = {
    **TEXT_FORMS,
    "gzip": gzip.compress(csv_of(sep="\t")),
    "xlsx": workbook(notes=pd.DataFrame({"note": ["see the next sheet"]}), data=FRAME),
    "xlsx dates": workbook(data=FRAME.assign(joined=pd.to_datetime(FRAME["joined"]))),
    "parquet": FRAME.assign(joined=pd.to_datetime(FRAME["joined"])).to_parquet(),
    "parquet categories": FRAME.astype({"class": "category", "month": "category"}).to_parquet(),
    "json": FRAME.to_json(orient="records", indent=2).encode(),
    "json rows": json.dumps({"rows": records(FRAME)}).encode("utf_8_sig"),
    "json in a fence": f"Here it is:\n```json\n{FRAME.to_json(orient='records')}\n```\n".encode(),
    "json with comments": f"// May\n[ /* all */ {FRAME.to_json(orient='records')[1:]}".encode(),
    "json lines in a fence": f"```\n{FRAME.to_json(orient='records', lines=True)}```".encode(),
    "zip": zipped({"export/t.csv": CLEAN, "README.txt": "Hello", "__MACOSX/._t.csv": "\0"}),
    "zipped xlsx": zipped({"t.xlsx": workbook(data=FRAME)}),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "arff": arff(),
    "xlsx totals": workbook(data=pd.concat([FRAME, TOTALS])),
    "json split": FRAME.to_json(orient="split").encode(),
    "json lines": FRAME.to_json(orient="records", lines=True).encode(),
    "json lines gzip": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
}


def saved(folder, content):
    (folder / "table").write_bytes(content)
    return folder / "table"


def learned(path):
    card = inspect(path)
    notation = {"name": None, "marks": None, "date_order": None}
    return [column | notation for column in card["columns"]], card["classes"], card["validation"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("clean")
    path = saved(folder, CLEAN.encode())
    model = trained(path, folder, "churn", *CUSTOMER_OPTIONS, quick=True)
    return learned(model), cli("predict", models / "customers.onnx", path).table


@pytest.mark.parametrize("form", FILE_FORMS)
def test_train_learns_the_same(tmp_path, clean, form):
    path = saved(tmp_path, FILE_FORMS[form])
    assert learned(trained(path, tmp_path, "churn", *CUSTOMER_OPTIONS, quick=True)) == clean[0]


@pytest.mark.parametrize("form", FILE_FORMS)
def test_predict_gives_the_same(tmp_path, models, clean, form):
    result = cli("predict", models / "customers.onnx", saved(tmp_path, FILE_FORMS[form]))
    pd.testing.assert_frame_equal(result.table, clean[1])


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_the_service_gives_the_same(server, clean, form):
    reply = server.post("/predict", content=TEXT_FORMS[form], headers={"content-type": "text/csv"})
    expected = clean[1].filter(like="probability_")
    np.testing.assert_allclose(probabilities(reply.json()["predictions"]), expected, atol=1e-6)


@pytest.mark.parametrize(("form", "order"), [("%d/%m/%Y", "dmy"), ("%m/%d/%Y", "mdy")])
def test_training_learns_the_order_of_dates_and_other_rows_do_not_teach_it(
    tmp_path, models, clean, form, order
):
    path = saved(tmp_path, csv_of(dated(form)))
    assert learned(trained(path, tmp_path, "churn", *CUSTOMER_OPTIONS, quick=True)) == clean[0]
    assert cli("predict", tmp_path / "model.onnx", path).code == 0
    command = ("predict", models / "customers.onnx", path)
    assert f"--date-order {order}, as other rows" in cli(*command).err
    pd.testing.assert_frame_equal(cli(*command, "--date-order", order).table, clean[1])


@pytest.mark.parametrize("form", ["totals", "header again", "row count", "padded note"])
@pytest.mark.parametrize("size", [300, len(CLEAN) - len(HEADER) - 5])
def test_lines_that_are_no_records_are_counted_wherever_a_block_ends(
    tmp_path, models, clean, monkeypatch, form, size
):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", size)
    result = cli("predict", models / "customers.onnx", saved(tmp_path, TEXT_FORMS[form]))
    pd.testing.assert_frame_equal(result.table, clean[1])
    assert "Skipped" in result.err


def test_a_reply_counts_the_lines_that_were_no_records(server):
    body, headers = TEXT_FORMS["row count"], {"content-type": "text/csv"}
    assert server.post("/predict", content=body, headers=headers).headers["x-skipped-rows"] == "2"


def test_a_group_of_columns_under_one_name_keeps_them_all(tmp_path):
    rows = [f"{i % 7},{i % 11 + 0.5},{'ab'[i % 2]}" for i in range(40)]
    for top in ("price,price,y", "price,,y"):
        path = trained(saved(tmp_path, lines(top, "min,max,", *rows)), tmp_path, "y", quick=True)
        assert [column["name"] for column in inspect(path)["columns"]] == ["price min", "price max"]


@pytest.mark.parametrize("header", ["0,1,2", "2020,2010,2000", "weight,1.5,2"])
def test_numbers_can_be_names(tmp_path, header):
    rows = [f"{i % 7 * 500},{i % 11 * 300},{i * 99.5}" for i in range(40)]
    path = trained(
        saved(tmp_path, lines(header, *rows)), tmp_path, header.split(",")[2], quick=True
    )
    assert inspect(path)["n_rows"] == 40


def test_blocks_may_end_anywhere_even_inside_a_quoted_cell(tmp_path, models, clean, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 300)
    notes = [f'line\n"{i}",\n\nmore' if i % 9 == 0 else str(i) for i in range(120)]
    path = saved(tmp_path, csv_of(FRAME.assign(note=notes)))
    table = cli("predict", models / "customers.onnx", path, "--keep", "note").table
    assert table.pop("note").tolist() == notes
    pd.testing.assert_frame_equal(table, clean[1])


def test_another_encoding_is_read_when_named(tmp_path, models, clean):
    path = saved(tmp_path, CLEAN.encode("mac_roman"))
    result = cli("predict", models / "customers.onnx", path, "--encoding", "mac_roman")
    pd.testing.assert_frame_equal(result.table, clean[1])


def test_a_spreadsheet_error_is_not_taken_for_a_missing_value(tmp_path, models):
    path = saved(tmp_path, workbook(data=FRAME.assign(price="#DIV/0!")))
    assert (
        '(line 4), column "price": expected a number, got "#DIV/0!"'
        in cli("predict", models / "customers.onnx", path).err
    )


def test_an_accent_far_into_a_windows_file_is_still_read(tmp_path):
    frame = pd.DataFrame(
        {"town": ["Bern"] * 60_000 + ["Zürich"] * 9, "y": np.resize([0, 1], 60_009)}
    )
    path = trained(
        saved(tmp_path, frame.to_csv(index=False).encode("cp1252")), tmp_path, "y", quick=True
    )
    assert inspect(path)["columns"][0]["categories"] == ["Bern", "Zürich"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(first=FRAME, second=FRAME), "--sheet"),
        (csv_of(grouped(".").assign(price=10, **{"a b": 3}), sep=";"), "--decimal"),
        (gzip.compress(CLEAN.encode())[:-40], "gzip file is damaged"),
        (FRAME.to_parquet()[:-40], "Parquet file is damaged"),
        (workbook(data=FRAME)[:-400], "not a readable spreadsheet"),
        (FRAME.to_json().encode(), 'orient="records"'),
        (b'{"a": 1}\n{"a": \n', "line 2 is not valid JSON"),
        (lines(HEADER, *LINES, "Total,4000,99000" + "," * 10), "line 122 is a row of totals"),
        (lines(HEADER, *LINES, "", "North Road Station,39.5"), "line 123 is a ragged row"),
        (b"```json\n[{}]\n```\n" * 2, "several code fences"),
        (csv_of(FRAME.assign(more=1), sep="\t").replace(b"\tmore", b""), "row names"),
        (lines(*LINES), "has no header"),
        (lines(HEADER, *LINES, "C00"), "line 122 is a ragged row"),
        (lines(HEADER, *LINES[:5], "(5 rows)", *LINES[5:]), "line 7 is a ragged row"),
        (lines(HEADER, *LINES, ",".join(reversed(list(FRAME))), *LINES), "in another order"),
        (lines(HEADER, *(line.replace(".", ",", 1) for line in LINES)), "line 2 is a ragged row"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), 'one table, but has "a.csv", "b.csv"'),
        (arff() + b"\n1,2", "line 137 is not valid ARFF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_or_broken_file_names_its_cause(tmp_path, models, content, cause):
    path = saved(tmp_path, content)
    for result in (
        cli("predict", models / "customers.onnx", path),
        train(path, tmp_path, "churn")[1],
    ):
        assert result.code == 2
        assert cause in result.err


ROWS = st.fixed_dictionaries(
    {
        **{name: st.just(cell) for name, cell in CUSTOMER.items()},
        "price": st.none() | st.floats(-1e6, 1e6),
        "größe": st.none() | st.integers(0, 10**6),
        "class": st.none()
        | st.sampled_from(["Private", " private"])
        | st.text('a,;\t"\n é', max_size=5),
        "member": st.none() | st.booleans(),
        "month": st.integers(0, 13),
        "joined": st.dates().filter(lambda day: 1000 < day.year < 9000).map(str),
    }
)


@settings(max_examples=25)
@given(st.lists(ROWS, min_size=1, max_size=5))
def test_one_table_gives_one_answer_in_every_format(server, models, tmp_path, rows):
    interfaces = Interfaces(server, models / "customers.onnx", tmp_path)
    alone = [interfaces.json([row]).probabilities[0] for row in rows]
    for name in Interfaces.NAMES:
        found = getattr(interfaces, name)(rows).probabilities
        np.testing.assert_allclose(found, alone, atol=1e-6, rtol=0, err_msg=name)
    assert interfaces.python(pa.Table.from_pylist(rows)).probabilities == found
