"""Giving back what a large request left behind."""

import ctypes
import gc
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release(generation: int = 2) -> None:
    # An error's traceback is a cycle that holds its request's body. The collector counts objects,
    # not bytes, so it would come too late by itself.
    gc.collect(generation)
    # glibc keeps freed memory for each thread, so their peaks would add up.
    if _trim:
        _trim(0)
