"""Wire formats: from a request's bytes to columns, and from predictions to a reply.

Each protocol is a subclass of `base.Format`: `native`, `open_inference`, `mlflow` and `kserve_v1`.
They share the `size_limits`; `json_body`, which parses JSON within them; and `json_rows`, its
shortcut for the usual body. `arrow_stream`, `parquet_body` (with `parquet_pages`), `tensors` and
`json_replies` are one encoding each. The first two share `arrow_batches`.
"""
