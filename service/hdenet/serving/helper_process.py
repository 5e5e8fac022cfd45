"""A helper process for the bodies whose parsing would hold the server's interpreter."""

import functools
from time import perf_counter
from typing import TypeVar

from hdenet.errors import BusyError
from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.schema import Schema
from hdenet.serving import metrics
from hdenet.serving.child_process import ChildProcess
from hdenet.serving.job import Job
from hdenet.serving.validation import RowValidator

Reply = TypeVar("Reply")


class HelperProcess:
    """Started on first use, for one thread at a time."""

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        # Parsing makes millions of containers, and no cycles but an error's.
        self._process = ChildProcess(collects_between_calls=True)

    def read(self, schema: Schema, job: Job[Reply]) -> Encoded:
        started, arguments = perf_counter(), (job, schema.model_dump_json(), self._strict)
        try:
            copy, encoded = self._process.call(_read, *arguments)
        except ChildProcessError:
            raise BusyError("the process that parses large bodies died; retry") from None
        except OSError:  # no process is to be had; slow probes beat a failed request
            return _read(*arguments)[1]
        vars(job).update(vars(copy))  # reading notes in a job what its reply needs
        metrics.DECODE.note(perf_counter() - started)
        return encoded

    def close(self) -> None:
        self._process.close()


def _read(job: Job[Reply], schema: str, strict: bool) -> tuple[Job[Reply], Encoded]:
    encoder, validator = _readers(schema, strict)
    rows = job.read(encoder, may_block=True)
    job.body = b""
    return job, validator.encode(rows, job.keep_going)


@functools.lru_cache(maxsize=1)
def _readers(text: str, strict: bool) -> tuple[Encoder, RowValidator]:
    encoder = Encoder(schema := Schema.model_validate_json(text))
    return encoder, RowValidator(schema, encoder, strict=strict)
