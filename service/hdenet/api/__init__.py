"""The FastAPI service.

`app` puts it together from `routes` and `middleware`. A prediction's route, in `routes.predict`,
checks its query against `schemas`, reads its `body`, and hands the scorer a request in one of the
`formats`. A large `reply` goes out in pieces. `server` is `hdenet serve`: uvicorn, with
`connection` and its `transport` for the limits that ASGI cannot set.
"""

from hdenet.api.app import create_app

__all__ = ["create_app"]
