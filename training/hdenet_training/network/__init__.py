"""HDE-Net in torch, and how it is fitted.

A `routing` (with `bins` and `capacity`) weighs a column's nodes in the `ball`. `embeddings` sums
them, and `hde_net` reads the sums. `fitting` trains that on `examples` under one of the `losses`
and any `constraints`, by `optimization` and `soap`, on the `hardware` and within the `deadline`. It
ends with `calibration` and `totals`.
"""
