"""Wire formats: from a request's bytes to columns, and from predictions to a reply.

Each protocol is one subclass of `base.Format`: `native`, `open_inference` and `mlflow`. They share
`json_body`, which parses JSON within the limits, and `json_rows`, its shortcut for the usual body.
`arrow_stream`, `tensors` and `json_replies` are one encoding each.
"""
