"""The model file, and everything between a cell and its prediction.

`compiled` opens a `file`, whose card is in `schema`. A row then goes through:

1. `encoding`, which finds columns by their `names`, has each type in `hdenet.columns` read its own
   into its place in the `layout`, and applies the `cell_checks`;
2. `inputs`, which gathers what those types give the graph;
3. `session`, which runs them in `tiles` on the faster of onnxruntime's `providers`, once the
   `nvidia` driver has shown a card and the model has passed a `trial` on it;
4. `predictions`, as its `targets` say, with any `extras`: `ranges`, another threshold, or
   `explanations` against made-up `examples`.

`labels` and `scores` evaluate a model. `drift` compares traffic with its `drift_baseline`.
`compatibility` says whether one model can replace another.
"""
