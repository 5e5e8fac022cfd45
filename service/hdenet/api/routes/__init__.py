"""The routes: `predict` for every protocol's predictions, then `operations` (probes and metrics),
`models` (what is being served) and `pages` (the page, /docs and the OpenAPI document)."""
