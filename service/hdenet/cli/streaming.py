"""Scoring a file piece by piece, for `predict` and `evaluate`."""

import argparse
import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from tqdm import tqdm

from hdenet.cli.display import count, say, say_skipped
from hdenet.cli.options import read_options
from hdenet.errors import Problem
from hdenet.model.compiled import CompiledModel
from hdenet.model.extras import Extras
from hdenet.model.predictions import Predictions
from hdenet.tables.chunk import Chunk
from hdenet.tables.reading import open_source, read_chunks


def scored_chunks(
    model: CompiledModel,
    options: argparse.Namespace,
    also: Sequence[str],
    extras: Extras,
    *,
    keep_going: bool = False,
) -> Iterator[tuple[Chunk, Predictions]]:
    """`also` names columns that are needed besides the model's."""
    extras.check(model.schema.target)
    encoder = model.encoder
    expected = list(dict.fromkeys([*encoder.names, *also]))
    reading = replace(read_options(options, expected), keep_going=keep_going)
    n_rows = n_warned = n_failed = 0
    first_warning = first_error = ""
    skipped: Counter[str] = Counter()
    # The graph scores one chunk while the next is read and the last is written.
    pending: deque[tuple[Chunk, Future[Predictions]]] = deque()
    with open_source(options.data) as file, ThreadPoolExecutor(1) as scorer:
        size = os.fstat(file.fileno()).st_size
        with tqdm(total=size, unit="B", unit_scale=True, delay=1, leave=False) as progress:
            for chunk in read_chunks(file, reading):
                with chunk.placing_errors():
                    columns = chunk.select(encoder.names)
                    encoded = encoder.encode(
                        columns,
                        chunk.notation,
                        strict=options.strict,
                        keep_going=keep_going,
                        failed=chunk.failed,
                    )
                pending.append((chunk, scorer.submit(model.score, encoded, extras)))
                n_rows += chunk.n_rows
                skipped.update(chunk.skipped)
                n_failed += len(encoded.errors)
                if encoded.errors and not first_error:
                    first_error = chunk.describe(encoded.errors[min(encoded.errors)])
                n_warned += len(encoded.warnings)
                if encoded.warnings and not first_warning:
                    row, notes = next(iter(encoded.warnings.items()))
                    first_warning = chunk.describe(Problem(row, None, notes[0]))
                if len(pending) > 1:
                    done, future = pending.popleft()
                    yield done, future.result()
                    progress.update(file.tell() - progress.n)
            for done, future in pending:
                yield done, future.result()
    say_skipped(skipped)
    if n_warned:
        share = f"{n_warned:,} of {count(n_rows, 'row')}"
        say(f"Warning: unusual values in {share}, as in {first_warning}")
    if keep_going:
        example = f", as in {first_error}" if n_failed else "."
        say(f"{n_failed:,} of {count(n_rows, 'row')} failed{example}")
