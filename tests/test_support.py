"""The helpers that other tests' assertions depend on."""

import sys

from tests.support.wire import Wire

LINES = 2000
WRITES_SLOWLY = f"""
import os, time
for number in range({LINES}):
    os.write(2, b"%d\\n" % number)
    time.sleep(0.0001)
"""


def test_reading_stderr_while_a_process_writes_loses_no_line():
    """A lost line would let a check for a secret in the log pass."""
    whole = "".join(f"{number}\n" for number in range(LINES))
    wire, seen = Wire([sys.executable, "-c", WRITES_SLOWLY]), ""
    while wire.process.poll() is None:
        earlier, seen = seen, wire.stderr
        assert seen.startswith(earlier)
    wire.process.communicate()
    assert wire.stderr == whole
