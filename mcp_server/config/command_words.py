"""Splitting a command line into words, without a shell."""

import re
import shlex
import sys

_WINDOWS_PATH = re.compile(r"""(?:^|[\s"=])(?:[A-Za-z]:|\.{1,2}|\\)\\\w""")


def split_command_line(line: str) -> list[str]:
    """As a shell would, except that the backslashes of Windows paths stay."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32" or _WINDOWS_PATH.search(line):
        words.escape = ""
    if sys.platform == "win32":
        words.quotes = '"'
    return list(words)
