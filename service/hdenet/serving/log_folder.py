"""The prediction log's folder, which other workers and replicas may be writing to as well."""

import math
import os
import secrets
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hdenet.errors import HdenetError
from hdenet.serving.answered import Source
from hdenet.tables.log_files import HEADER_KEY, NAME, SCHEMA, Header, LoggedVersion, log_files

_PARTIAL = ".partial"
_ABANDONED_SECONDS, _LOOK_SECONDS = 3600, 600
_LOOKS_PER_LIMIT, _FILLED = 200, 0.95
_CODED = [
    *("request_id", "model", "version", "label", "level", "input_texts.key_value.value"),
    *(f"{field.name}.key_value.key" for field in SCHEMA if pa.types.is_map(field.type)),
]


class LogFile:
    """Hidden from readers until it is whole."""

    def __init__(self, folder: Path) -> None:
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}.parquet"
        self._path, self._partial = folder / name, folder / f".{name}{_PARTIAL}"
        self._header, self._closing = Header(), ExitStack()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._closing.callback(self._partial.unlink, missing_ok=True)
        os.close(os.open(self._partial, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        try:
            self._file = self._closing.enter_context(pa.OSFile(str(self._partial), "wb"))
            self._writer = pq.ParquetWriter(
                self._file,
                SCHEMA,
                use_dictionary=_CODED,
                # Compressing the numbers would take a third of the log's time.
                compression={
                    "kept.key_value.value": "snappy",
                    "input_texts.key_value.value": "snappy",
                },
                data_page_version="2.0",
                write_statistics=["time"],
                store_schema=False,
            )
            self._closing.callback(self._writer.close)
        except OSError:
            self.discard()
            raise

    @property
    def n_bytes(self) -> int:
        return int(self._file.tell())

    def write(self, source: Source, table: pa.Table) -> None:
        card = source.card
        version = LoggedVersion(target=card.table.target, validation=card.validation)
        self._header.versions[source.version] = version
        self._header.kept.update(table["kept"].chunk(0).keys.dictionary.to_pylist())
        self._writer.write_table(table)

    def publish(self) -> int:
        """Gives its size."""
        self._writer.add_key_value_metadata({HEADER_KEY: self._header.model_dump_json()})
        self._writer.close()
        n_bytes = self.n_bytes
        os.fsync(self._file.fileno())
        self._file.close()
        self._partial.replace(self._path)
        return n_bytes

    def discard(self) -> None:
        with suppress(OSError):
            self._closing.close()


class LogFolder:
    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path, self._max_bytes = path, max_bytes
        self._n_new_bytes, self._last_look = 0, -math.inf
        try:
            LogFile(path).discard()
        except OSError as error:
            raise HdenetError(
                f"cannot write the prediction log in {path}: {error.strerror or error}"
            ) from None

    def make_room(self, n_new_bytes: int) -> None:
        """Remove the oldest files past the limit. A long folder is not listed for every file."""
        self._n_new_bytes += n_new_bytes
        is_due = time.monotonic() > self._last_look + _LOOK_SECONDS
        if self._n_new_bytes < self._max_bytes / _LOOKS_PER_LIMIT and not is_due:
            return
        self._n_new_bytes, self._last_look = 0, time.monotonic()
        total = 0
        for path in reversed(list(log_files(self.path))):
            with suppress(FileNotFoundError):  # another worker was quicker
                if (total := total + path.stat().st_size) > _FILLED * self._max_bytes:
                    path.unlink()
        for path in self.path.glob(f".*{_PARTIAL}"):
            with suppress(FileNotFoundError):
                is_ours = NAME.fullmatch(path.stem[1:])
                if is_ours and path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
