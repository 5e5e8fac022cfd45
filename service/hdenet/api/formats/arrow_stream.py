"""Arrow IPC streams, which a caller may have compressed or malformed."""

import struct
from collections.abc import Callable

import pyarrow as pa

from hdenet.api.formats.arrow_batches import gather
from hdenet.errors import HdenetError
from hdenet.model import names
from hdenet.tables.chunk import Chunk, ReadOptions, check_width

# Field numbers in the format's Message.fbs.
_HEADER, _DICTIONARY_DATA, _BUFFERS, _COMPRESSION = 2, 1, 2, 3


def read_stream(body: bytes, options: ReadOptions, check_bytes: Callable[[int], None]) -> Chunk:
    try:
        check_bytes(sum(map(_unpacked_size, pa.ipc.MessageReader.open_stream(body))))
        reader = pa.ipc.open_stream(body, options=pa.ipc.IpcReadOptions(use_threads=False))
        check_width(len(reader.schema), options.max_columns)
        positions = names.find(options.expected, reader.schema.names)
        return gather(reader, positions, options, check_bytes)
    except (pa.ArrowException, OSError, UnicodeError, struct.error) as error:
        raise HdenetError(f"the body is not a valid Arrow IPC stream: {error}") from None


def write_stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _unpacked_size(message: pa.Message) -> int:
    """What reading the message would allocate. Arrow itself has no limit for this."""
    if message.type not in ("record batch", "dictionary"):
        return 0
    metadata = message.metadata

    def child(table: int, number: int) -> int:
        """Where a flatbuffer table's field points; 0 if it is absent."""
        fields = table - struct.unpack_from("<i", metadata, table)[0]
        if 4 + 2 * number >= struct.unpack_from("<H", metadata, fields)[0]:
            return 0
        offset: int = struct.unpack_from("<H", metadata, fields + 4 + 2 * number)[0]
        return offset and table + offset + struct.unpack_from("<I", metadata, table + offset)[0]

    batch = child(struct.unpack_from("<I", metadata)[0], _HEADER)
    if message.type == "dictionary":
        batch = child(batch, _DICTIONARY_DATA)
    if not child(batch, _COMPRESSION):
        return 0
    buffers = child(batch, _BUFFERS)
    size = 0
    for i in range(struct.unpack_from("<I", metadata, buffers)[0]):
        start, length = struct.unpack_from("<qq", metadata, buffers + 4 + 16 * i)
        if length:  # each compressed buffer starts with its full length
            size += max(length, struct.unpack_from("<q", message.body, start)[0])
    return size
