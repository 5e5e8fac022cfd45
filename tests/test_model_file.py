import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet import ModelFileError, Predictor
from tests.running import DEMO, cli, inspect, trained
from tests.tables import planted

WHOLE = DEMO.read_bytes()
FORMATS = Path(__file__).parent / "formats"


def with_metadata(entries):
    model = onnx.load_from_string(WHOLE)
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | entries)
    return model.SerializeToString()


def foreign():
    model = onnx.load_from_string(WHOLE)
    model.producer_name = "another"
    del model.metadata_props[:]
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WHOLE[:9000] + bytes(32_768) + WHOLE[9000 + 32_768 :], "damaged"),
        (WHOLE[: len(WHOLE) // 2], "incomplete"),
        (with_metadata({"hdenet.card": "{}"}), "damaged"),
        (with_metadata({"hdenet.format": "3"}), "newer model format 3"),
        (foreign(), "not an hdenet model"),
        (b"", "not an hdenet model"),
    ],
    ids=["zeroed", "cut", "edited", "newer", "foreign", "empty"],
)
@pytest.mark.parametrize("command", ["inspect", "serve"])
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, content, message, command):
    (tmp_path / "m.onnx").write_bytes(content)
    result = cli(command, tmp_path / "m.onnx")
    assert result.code == 2
    assert message in result.err


@settings(max_examples=60)
@given(st.integers(0, len(WHOLE) - 1), st.integers(0, 7))
def test_any_flipped_bit_is_caught(position, bit):
    damaged = bytearray(WHOLE)
    damaged[position] ^= 1 << bit
    with pytest.raises(ModelFileError):
        Predictor(bytes(damaged))


def test_inspect_describes_the_file():
    card = inspect(DEMO)
    assert card["version"] == hashlib.sha256(WHOLE).hexdigest()[:12]
    assert card["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert card["target"]["shares"] == pytest.approx(np.array([152, 68, 124]) / 344)
    assert "bill_length_mm     numerical    32.1 to 59.6" in cli("inspect", DEMO).out


def test_ids_and_rare_categories_are_not_in_the_file(tmp_path):
    frame = planted(300).assign(name=[f"person-{i}" for i in range(300)])
    frame.loc[:1, "colour"] = "vermilion"
    path = trained(frame, tmp_path, "y", quick=True)
    assert b"person-" not in path.read_bytes()
    assert b"vermilion" not in path.read_bytes()
    colour = next(column for column in inspect(path)["columns"] if column["name"] == "colour")
    assert colour["rare_share"] == pytest.approx(2 / 300)


@pytest.mark.filterwarnings("ignore::hdenet.DataWarning")
@pytest.mark.parametrize("name", ["1-classifier", "1-regression", "2-classifier", "2-regression"])
def test_a_file_of_each_format_still_gives_its_predictions(name):
    case = json.loads((FORMATS / f"{name}.json").read_text())
    table = Predictor(FORMATS / f"{name}.onnx")(case["rows"]).to_pydict()
    if "low" in case["expected"]:
        table["low"], table["high"] = Predictor(FORMATS / f"{name}.onnx").predict_interval(
            case["rows"]
        )
    assert table.keys() == case["expected"].keys()
    for column, expected in case["expected"].items():
        is_text = isinstance(expected[0], str)
        assert table[column] == (
            expected if is_text else pytest.approx(expected, abs=1e-5, rel=1e-5)
        )
