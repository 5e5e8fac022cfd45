"""Giving back what a large request left behind."""

import gc
import sys


def release(generation: int = 2) -> None:
    """An error's traceback is a cycle that holds its request's body. The collector counts objects,
    not bytes, so it would come too late by itself. Arrow keeps freed memory for its next use."""
    gc.collect(generation)
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
