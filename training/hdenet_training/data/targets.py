"""Deciding the task, the classes and each row's label."""

import math
import re
from collections import Counter

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.cells.categories import UNKNOWN, Codes, normalised
from hdenet.cells.notation import PLAIN
from hdenet.cells.numbers import is_missing_word, to_number
from hdenet.errors import CellError, DataError, HdenetError, LimitError, listing, quote
from hdenet.model.extras import check_threshold
from hdenet.model.predictions import label_text
from hdenet.model.targets import Label, Target
from hdenet_training.data import amounts
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn, is_number
from hdenet_training.data.tasks import infer_task
from hdenet_training.notes import Note

_NULL_LABELS = {"NA", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_target(raw: RawColumn, options: TableOptions, *, is_typed: bool) -> tuple[Target, Floats]:
    """The target, without its statistics, and each row's class index or value; NaN for none.

    A class that `raw`'s rows lack, as a test row's may be, has the index after the last.
    """
    is_implied = options.loss != "auto" or options.exposure is not None
    if (options.task or ("regression" if is_implied else infer_task(raw))) == "regression":
        if options.positive is not None or options.threshold is not None:
            raise HdenetError("--positive and --threshold need two classes, not a regression")
        advice = "; mend the cell, pass --na TOKEN if it means missing, or --task classification"
        return Target(name=raw.name, task="regression", unit=raw.unit), raw.numbers(advice)

    classes = list(options.classes) or _classes(raw, is_typed=is_typed)
    if len(classes) > options.max_classes:
        raise LimitError(
            f"{quote(raw.name)} has {len(classes):,} classes; the limit is {options.max_classes} "
            "(--max-classes). If it is a quantity, pass --task regression"
        )
    target = Target(name=raw.name, task="classification", classes=classes)
    if options.classes:
        return target, raw.numbers()
    codes = Codes(list(map(label_text, classes)), raw.notation)
    are_texts = all(isinstance(label, str) and not is_number(label) for label in classes)

    def read(cell: object) -> float:
        if (code := codes.read(cell)) != UNKNOWN:
            return code
        text = str(cell).strip()
        is_null = text in _NULL_LABELS or (not are_texts and is_missing_word(text, raw.notation))
        return math.nan if is_null else len(classes)

    return target, raw.read(read)


def target_notes(raw: RawColumn, target: Target, options: TableOptions) -> list[Note]:
    """The spellings that were merged into another's class."""
    if options.classes or not all(isinstance(label, str) for label in target.classes):
        return []
    forms = {normalised(str(label)): label for label in target.classes}
    return [
        Note(f"The label {quote(text)} is read as {quote(forms[normalised(text)])}.")
        for text in (raw.categories if forms else ())
        if text not in target.classes and normalised(text) in forms
    ]


def with_statistics(
    target: Target, labels: Floats, weights: Floats, exposures: Floats, options: TableOptions
) -> Target:
    if not len(labels):
        raise DataError(f"no row has a label in {quote(target.name)}")
    if labels.min() == labels.max():
        only = (
            f"one class, {quote(target.classes[int(labels[0])])}"
            if target.classes
            else f"one value (n_samples={len(labels)})"
        )
        raise DataError(
            f"the target {quote(target.name)} has only {only}; there is nothing to learn"
        )
    if target.task == "regression":
        return amounts.with_statistics(target, labels, weights, exposures, options)

    counts = np.bincount(labels.astype(np.intp), weights, len(target.classes))
    update: dict[str, object] = {"shares": (counts / counts.sum()).tolist()}
    if len(target.classes) == 2:
        rarer = int(np.mean(labels) <= 0.5)
        update["positive"] = (
            rarer if options.positive is None else _positive(target, options.positive)
        )
    elif options.positive is not None or options.threshold is not None:
        raise HdenetError(f"--positive and --threshold need two classes, not {len(target.classes)}")
    if options.threshold is not None:
        check_threshold(target, options.threshold)
        update["threshold"] = options.threshold
    return target.model_copy(update=update)


def _classes(raw: RawColumn, *, is_typed: bool) -> list[Label]:
    try:
        counts = raw.categories
    except CellError as error:
        raise raw.error(None, str(error)) from None
    real = [text for text in counts if not is_missing_word(text, raw.notation)]
    if not (is_typed and raw.texts):  # otherwise the file itself says that they are text
        if real and set(real) <= {"true", "false"}:
            return sorted(text == "true" for text in real)
        if not raw.has_leading_zeros and all(map(is_number, real)):
            forms = {_number_form(text, raw) for text in real}
            if all(map(_INTEGER.fullmatch, forms)):
                return sorted(map(int, forms))
            return sorted(forms)
    # `Yes` and `yes` are one class, under the usual spelling. `A` and `a` may well be two.
    spellings: dict[str, str] = {}
    # Exporters write a missing label as NA or the like. Among other codes, NA may be a region.
    has_codes = any(re.fullmatch("(?!NO$|YES$)[A-Z]{2,5}", text) for text in real)
    counts = Counter(
        {t: n for t, n in counts.items() if t not in _NULL_LABELS or (has_codes and t == "NA")}
    )
    for text, _ in Counter(dict(sorted(counts.items()))).most_common():
        is_word = len(text) > 1 and not is_number(text)
        spellings.setdefault(normalised(text) if is_word else text, text)
    return sorted(spellings.values())


def _number_form(text: str, raw: RawColumn) -> str:
    try:
        to_number(text, raw.notation)
    except CellError as error:
        raise raw.error(None, str(error)) from None
    return normalised(text)


def _positive(target: Target, label: object) -> int:
    if isinstance(label, str) and label in target.classes:
        return target.classes.index(label)
    code = Codes(list(map(label_text, target.classes)), PLAIN).read(label)
    if not code >= 0:
        raise HdenetError(
            f"--positive must be one of {listing(target.classes)}, not {quote(label)}"
        )
    return int(code)
