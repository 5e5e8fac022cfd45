"""hdenet's own protocol: JSON, CSV or Arrow in, and any of them out."""

import functools
import io
from typing import Any

from hdenet.api.intake import Intake
from hdenet.api.served import Served
from hdenet.api.wire import ARROW, CSV, JSON, Call, Reply, UnsupportedError, error_reply
from hdenet.errors import quote
from hdenet.model.predictions import Predictions
from hdenet.model.review import Encoded
from hdenet.tables.results import result_table

# `curl -d` calls its JSON a form, a browser's `fetch` calls it plain text, and some send no type.
_JSON_TYPES = {JSON, b"", b"application/x-www-form-urlencoded", b"text/plain"}
CSV_TYPES = {CSV, b"application/csv", b"text/tab-separated-values"}


class Native:
    refuse = staticmethod(error_reply)

    def decode(self, call: Call, intake: Intake) -> tuple[Encoded, None]:
        media_type = call.media_type
        if is_json(media_type):
            return intake.from_json(call), None
        if media_type in CSV_TYPES:
            return intake.from_csv(call), None
        if media_type == ARROW:
            return intake.from_arrow(call), None
        raise unsupported(call, JSON, CSV, ARROW)

    def encode(self, predictions: Predictions, served: Served, call: Call, echo: Any) -> Reply:
        wanted = _preferred(call.headers.get(b"accept", b""))
        if wanted == JSON:
            items = served.json_writer.predictions(predictions)
            return Reply(b'%b,"predictions":[%b]}' % (served.json_identity, items))
        from hdenet.api.arrow_stream import write_stream
        from hdenet.tables.writing import write_csv

        table = result_table(predictions, with_errors=call.keep_going)
        headers = [(b"x-model-version", served.model.version.encode())]
        if wanted == ARROW:
            return Reply(write_stream(table), ARROW, headers=headers)
        text = io.BytesIO()
        write_csv([table], text)
        return Reply(text.getvalue(), CSV + b"; charset=utf-8", headers=headers)


def is_json(media_type: bytes) -> bool:
    return media_type in _JSON_TYPES or media_type.endswith(b"+json")


def unsupported(call: Call, *accepted: bytes) -> UnsupportedError:
    sent = quote(call.media_type.decode("latin_1"))
    return UnsupportedError(f"cannot read {sent}; send {b' or '.join(accepted).decode()}")


@functools.lru_cache(maxsize=64)
def _preferred(accept: bytes) -> bytes:
    best, best_quality = JSON, 0.0
    for item in accept.lower().replace(b" ", b"").split(b","):
        quality = item.partition(b";q=")[2].partition(b";")[0] or b"1"
        media_type = item.partition(b";")[0]
        is_number = quality.replace(b".", b"", 1).isdigit()
        if media_type in (JSON, CSV, ARROW) and is_number and float(quality) > best_quality:
            best, best_quality = media_type, float(quality)
    return best
