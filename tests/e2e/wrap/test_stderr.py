"""A wrapped server's stderr, on its way through the relay."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.stored_secrets import store_in
from tests.support.wire import ARIEL

VALUE = b"violet-harbour-lantern-evening"
ECHO = "import os\nwhile data := os.read(0, 65536): os.write(2, bytes.fromhex(data.decode()))"


@contextmanager
def wrapped(program, stderr=subprocess.PIPE):
    line = [ARIEL, "wrap", "fx", "--", sys.executable, "-c", program]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def have_it_write(process, data):
    process.stdin.write(data.hex().encode() + b"\n")


def test_it_arrives_at_once_and_unchanged_until_a_secret_is_stored():
    with wrapped(ECHO) as process:
        have_it_write(process, b"half a line \xff\xfe" + VALUE)
        assert process.stderr.read(1000) == b"half a line \xff\xfe" + VALUE
        store_in().set({"deploy": VALUE.decode()})
        have_it_write(process, b"\xff " + VALUE + b"\nlast " + VALUE)
        mark = b"[ariel-secret deploy masked, do not write back]"
        assert process.communicate()[1] == b"\xff " + mark + b"\nlast " + mark


def test_a_slow_reader_gets_all_of_it_also_from_a_pipe_that_does_not_block():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    program = "import sys; sys.stderr.buffer.write(bytes(range(256)) * 700)"
    with wrapped(program, writing) as process, os.fdopen(reading, "rb", buffering=0) as stderr:
        os.close(writing)
        got = b""
        while chunk := stderr.read(4096):
            got += chunk
            time.sleep(0.06)
        assert got == bytes(range(256)) * 700
        assert process.wait() == 0


def test_a_reader_that_has_stopped_does_not_keep_the_relay():
    with wrapped("import sys; sys.stderr.buffer.write(bytes(100_000))") as process:
        assert process.wait(60) == 0


def test_a_daemon_that_keeps_it_open_holds_up_neither_the_exit_nor_the_last_words():
    store_in().set({"deploy": VALUE.decode()})
    program = """
import os, subprocess
daemon = subprocess.Popen(["sleep", "120"], stdout=subprocess.DEVNULL, start_new_session=True)
os.write(2, b"left %d" % daemon.pid)
"""
    with wrapped(program) as process:
        word, pid = process.communicate(timeout=60)[1].split()
        os.kill(int(pid), signal.SIGKILL)
        assert word == b"left"
