"""`hdenet serve`"""

import argparse

from hdenet.serving.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each option is also an environment variable, as HDENET_PORT is for --port. "
        "Set HDENET_API_KEY to require a key."
    )
    parser.add_argument("model", nargs="?", help="a model file or a folder (default: the demo)")
    for name, field in Settings.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        if field.annotation is bool:
            parser.add_argument(flag, action="store_true", default=None, help=field.description)
        elif name not in ("model", "api_key"):  # any user could read a key in the process list
            default = "" if field.default in (None, []) else f" (default: {field.default})"
            parser.add_argument(flag, metavar="X", help=f"{field.description}{default}")


def run(options: argparse.Namespace) -> None:
    from hdenet.api.server import serve

    serve(Settings.of(**{name: getattr(options, name, None) for name in Settings.model_fields}))
