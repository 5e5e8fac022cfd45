"""The page's upload: a CSV comes back with the predictions on its own lines."""

import csv
import io

import pandas as pd
import pytest

from hdenet import Predictor
from tests.tables import CUSTOMER


def annotate(server, content, query=""):
    headers = {"content-type": "text/csv"}
    return server.post(f"/models/customers/annotate{query}", content=content, headers=headers)


@pytest.mark.parametrize(
    ("separator", "mark", "encoding"), [(";", ",", "cp1252"), (",", ".", "utf_16")]
)
def test_the_reply_lines_up_with_the_file(server, models, separator, mark, encoding):
    rows = [CUSTOMER, CUSTOMER | {"country": "Mars"}, CUSTOMER | {"größe": "big", "joined": "soon"}]
    frame = pd.DataFrame(rows).assign(note=["two\nlines", "=1+1", "007"])
    text = frame.to_csv(index=False, sep=separator, decimal=mark, lineterminator="\r\n")
    header, first, *others = text.split("\r\n")
    sent = "\r\n".join(["Customers in May", "", header, first, "", *others])
    reply = annotate(server, sent.encode(encoding)).json()
    assert [reply[f"n_{k}"] for k in ("scored", "warned", "failed", "skipped")] == [2, 1, 1, 1]
    assert reply["warnings"] == ['line 7: column "country": unknown category "Mars"']
    (error,) = reply["errors"]
    assert error.startswith('line 8, column "größe"')
    assert 'column "joined"' in error

    before, after = (
        list(csv.reader(io.StringIO(t, ""), delimiter=separator)) for t in (sent, reply["csv"])
    )
    before[5][-1] = "'=1+1"
    assert [record[: len(own)] for record, own in zip(after, before, strict=True)] == before
    assert after[2][len(frame.columns) :][:2] == ["prediction", "probability_no"]
    written = after[3][len(frame.columns) + 1]
    assert mark in written
    expected = Predictor(models / "customers.onnx").predict_proba([CUSTOMER])[0, 0]
    assert float(written.replace(",", ".")) == pytest.approx(expected, abs=1e-6)
    assert after[6][-1] == error


def test_a_file_without_the_columns_or_without_rows_is_refused(server):
    assert "is absent" in annotate(server, "price,b\n1,2\n").text
    assert "no rows" in annotate(server, ",".join(CUSTOMER)).text
