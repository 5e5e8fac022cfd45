"""The process behind the parsing of large bodies and the shadow, at moments no server can pick."""

import os
import signal
import threading
import time

import psutil
import pytest

from hdenet.serving.child_process import ChildProcess


def die_while_replying():
    parent = psutil.Process().parent()
    before = parent.io_counters().read_chars

    def die():
        while parent.io_counters().read_chars < before + 1_000_000:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=die).start()
    return bytes(400_000_000)


def test_a_death_in_the_middle_of_a_reply_is_an_error_and_the_next_call_gets_a_new_process():
    process = ChildProcess()
    try:
        first = process.call(os.getpid)
        with pytest.raises(ValueError, match="heavy"):
            process.call(float, "heavy")
        assert process.call(os.getpid) == first
        with pytest.raises(ChildProcessError):
            process.call(die_while_replying)
        assert process.call(os.getpid) not in (first, os.getpid())
    finally:
        process.close()
    with pytest.raises(ChildProcessError):
        process.call(os.getpid)
