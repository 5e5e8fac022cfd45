"""The `hdenet` command.

`main` chooses a command, each of which is a module: `serve`, `predict`, `evaluate`, `inspect` and
`devices`; `train` joins by entry point. They share `options`, `display` and `streaming`. `evaluate`
reads a `labelled` table, and has `segments` and `comparing` for `--by` and `--against`.
"""
