"""The `hdenet` process: what is set once for the whole interpreter, and then the command."""

import gc
import io
import sys

from hdenet.cli.main import main


class _WithoutPandas:
    """Arrow imports pandas wherever it finds it, which takes longer than scoring most files."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> None:
    # Imports make many objects and little garbage. Collecting, during them and again at exit,
    # takes a fifth of a short command's time.
    gc.set_threshold(50_000)
    if sys.argv[1:2] in (["predict"], ["evaluate"]):
        sys.meta_path.insert(0, _WithoutPandas())
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What the console cannot show is escaped, as on stderr. Tables are written as UTF-8 bytes
        # and JSON as ASCII, so data never depends on the console.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
