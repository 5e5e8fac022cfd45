"""`hdenet outcomes`"""

import argparse
import json
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hdenet.cli.display import say_skipped
from hdenet.cli.labelled import say_unseen
from hdenet.cli.options import add_data, read_options
from hdenet.cli.outcome_join import REQUEST_ID, Join, joining
from hdenet.cli.outcome_scores import ShadowScores, VersionScores
from hdenet.cli.outcome_summary import summary
from hdenet.errors import DataError, HdenetError, listing, quote
from hdenet.model import names
from hdenet.model.labels import read_labels
from hdenet.model.targets import Target
from hdenet.tables.log_files import HEADER_KEY, Header, log_files
from hdenet.tables.reading import open_source, read_chunks

_PERIODS = {"minute": "m", "hour": "h", "day": "D", "week": "W", "month": "M"}
_LONGEST_SECONDS = {"minute": 1800, "hour": 36 * 3600, "day": 35 * 86_400, "week": 190 * 86_400}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", type=Path, help="the folder of `hdenet serve --prediction-log`")
    add_data(parser, "LABELS")
    add("--on", metavar="COL", required=True, help=f"the id: a kept column, or {REQUEST_ID}")
    add("--target", metavar="COL", help="the labels' column (default: as in training)")
    add("--every", choices=_PERIODS, help="the period (default: by the log's length)")
    add("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> None:
    paths, header = _read_headers(options.log)
    logged_id = _logged_id(options.on, header)
    with joining() as join:
        targets, counts = _add_labels(join, header, options)
        join.add_log(paths, logged_id, logged_id in header.kept, list(targets))
        if not join.has_rows():
            raise DataError(f"the log in {options.log} has no rows left")
        result = _scored(join, header, targets, counts, options.every)
        if not any(model["n_rows"] for model in result["models"]):
            raise DataError(_why_unmatched(quote(options.on), *join.examples()))
    print(json.dumps(result, indent=2) if options.json else summary(result))


def _why_unmatched(column: str, logged: str | None, labelled: str | None) -> str:
    if labelled is None:
        return f"no row of the labels has both a label and an id in {column}"
    if logged is None:
        return f"no row of the log has an id in {column}"
    return (
        f"no labelled {column} is in the log, whose ids are like {quote(logged)}; the labels' are "
        f"like {quote(labelled)}"
    )


def _read_headers(folder: Path) -> tuple[list[Path], Header]:
    paths, whole = list(log_files(folder)) if folder.is_dir() else [], Header()
    if not paths:
        raise HdenetError(f"{folder} holds no prediction log; serve with --prediction-log FOLDER")
    texts = set()
    for path in paths:
        try:
            with suppress(FileNotFoundError):
                texts.add(pq.read_metadata(path).metadata[HEADER_KEY.encode()])
        except (pa.ArrowException, KeyError, TypeError):
            raise HdenetError(f"{path} is damaged; remove it") from None
    for header in map(Header.model_validate_json, sorted(texts)):
        whole.versions |= header.versions
        whole.kept |= header.kept
    return paths, whole


def _logged_id(on: str, header: Header) -> str:
    choices = sorted(header.kept | {REQUEST_ID})
    if (position := names.locate([on], choices)[0]) is None:
        raise HdenetError(
            f"the log has no column {quote(on)} to join on, only {listing(choices)}; callers add "
            f"one with ?keep={on}"
        )
    return choices[position]


def _add_labels(
    join: Join, header: Header, options: argparse.Namespace
) -> tuple[dict[str, Target], Counter[str]]:
    """Gives the target of each version that they are labels for."""
    targets = {version: each.target for version, each in header.versions.items()}
    expected = [options.target] if options.target else sorted({t.name for t in targets.values()})
    reading = read_options(options, [options.on, *expected], all_columns=True)
    counts: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    with open_source(options.data) as file:
        chunks = read_chunks(file, reading)
        first = next(chunks)
        with first.placing_errors():
            name = _label_column(first.names, options.on, expected)
        targets = _judged(targets, name)
        for chunk in chain([first], chunks):
            with chunk.placing_errors():
                ids, cells = chunk.select([options.on, name])
                labels = [read_labels(t, cells, chunk.notation) for t in _kinds(targets)]
            join.add_labels(ids, labels)
            counts["n_rows"] += chunk.n_rows
            skipped.update(chunk.skipped)
    say_skipped(skipped)
    return targets, counts


def _label_column(present: list[str], on: str, expected: list[str]) -> str:
    """The one that is named as a target is, or else the only other."""
    (id_position,) = names.find([on], present)
    others = [name for i, name in enumerate(present) if i != id_position]
    found = [others[i] for i in names.locate(expected, others) if i is not None] or others
    if len(found) != 1:
        raise DataError(f"name the labels' column with --target; the table has {listing(present)}")
    return found[0]


def _judged(targets: dict[str, Target], name: str) -> dict[str, Target]:
    own = {v: t for v, t in targets.items() if names.squash(t.name) == names.squash(name)}
    if not own and len({names.squash(target.name) for target in targets.values()}) > 1:
        predicted = listing(sorted({target.name for target in targets.values()}))
        raise DataError(f"the log's models predict {predicted}; name {quote(name)} as one of those")
    return own or targets


def _kinds(targets: dict[str, Target]) -> list[Target]:
    """One target for each way to number the labels."""
    return list({_kind_of(target): target for target in targets.values()}.values())


def _kind_of(target: Target) -> str:
    return repr((target.classes, target.unit))


def _scored(
    join: Join, header: Header, targets: dict[str, Target], counts: Counter[str], every: str | None
) -> dict[str, Any]:
    models, kinds = join.models(), list(map(_kind_of, _kinds(targets)))
    seconds = (max(m["last"] for m in models) - min(m["first"] for m in models)) / 1e6
    every = every or next((p for p, most in _LONGEST_SECONDS.items() if seconds <= most), "month")
    versions = [
        VersionScores(m, t := targets[m["version"]], kinds.index(_kind_of(t)), _PERIODS[every])
        for m in models
    ]
    pairs = [ShadowScores(*two) for two in product(versions, versions) if _overlap(*two)]
    for part, part_counts in join.parts(max(len(t.classes) for t in targets.values())):
        counts.update(part_counts)
        rows = {version: version.add(part) for version in versions}
        for pair in pairs:
            pair.add(rows[pair.shadow], rows[pair.live])
    n_ids = counts.pop("n_ids")
    return {
        "labels": {**counts, "n_blank": counts["n_rows"] - n_ids - counts["n_repeated"]},
        "every": every,
        "models": [_described(version, header) for version in versions],
        "shadows": [pair.result() for pair in pairs if pair.tally.n_rows],
    }


def _overlap(shadow: VersionScores, live: VersionScores) -> bool:
    first, second = shadow.found, live.found
    is_pair = first["is_shadow"] and not second["is_shadow"]
    is_at_once = first["first"] <= second["last"] and second["first"] <= first["last"]
    return bool(is_pair and is_at_once and shadow.target.task == live.target.task)


def _described(version: VersionScores, header: Header) -> dict[str, Any]:
    found, counts, n_rows = version.found, version.counts, version.whole.n_rows
    if n_unseen := counts.pop("n_unseen", 0):
        first = f"{quote(found['model'])} has only the classes {listing(version.target.classes)}"
        say_unseen(n_unseen, n_rows, first)
    figures, validation = version.whole.figures(), header.versions[found["version"]].validation
    times = {
        key: datetime.fromtimestamp(found[key] / 1e6, UTC).isoformat(timespec="seconds")
        for key in ("first", "last")
    }
    return {
        **found | times,
        **counts,
        "n_rows": n_rows,
        "scores": figures["scores"],
        "margins": figures["margins"],
        "training": {"scores": validation.scores, "margins": validation.margins},
        "periods": version.periods(),
    }
