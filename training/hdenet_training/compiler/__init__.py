"""From a fitted network to one ONNX file.

`export` builds a `graph` of the `first_layer` and the other `layers`, checks it and seals it.
"""
