"""Serving models, with no knowledge of HTTP.

Start at `scorer`, whose `score` is a request's whole pipeline. It takes a `job`, and uses:

- `validation`, Pydantic's check of the rows;
- `batcher`, `executors` and `helper_process` (a `child_process`), which are where the work runs;
- `loaded_model`, one version of a model, which the `registry` keeps in step with its file.

`capacity` bounds the requests in flight, and `memory` tidies up after them. `metrics`, `drift` and
`exposition` make /metrics, and `logs` the log.

Once a request is `answered`, it may go to the `prediction_log` (which makes `log_rows` and writes a
`log_folder`), and to the `shadow` (whose work is `shadow_scoring`).

`service` holds all of these and the `keys` for one worker, as its `settings` say. Several
`workers` share a `history` of models, and add up a `snapshot` of each one's metrics.
"""
