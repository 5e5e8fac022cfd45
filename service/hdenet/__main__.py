"""The `hdenet` process: what is set once for the whole interpreter, and then the command."""

import gc

from hdenet.cli.main import main


def run() -> None:
    # Imports make many objects and little garbage. Collecting, during them and again at exit,
    # takes a fifth of a short command's time.
    gc.set_threshold(50_000)
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
