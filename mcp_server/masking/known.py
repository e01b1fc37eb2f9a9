"""The stored secrets that this process knows, for code that has no data folder at hand, such as a log's formatter."""

from collections.abc import Callable
from pathlib import Path

RESULT, OWN_TEXT, SERVER_ERROR = range(3)
"""Kinds of text, each of which has more values masked than the one before.

In a result, those of 16 characters or more. In Ariel's own errors and logs, and in a memory, also shorter ones, but no
plain word or number: `postgres` may be a server's name too. In a server's errors and logs, and in the record, all.
"""

by_folder: dict[Path, Callable[[str, int], str]] = {}
"""Each masks a text of some kind."""
unreadable: set[Path] = set()
"""The folders that have a secret which this process cannot read, and so cannot mask."""
CAUSE_LEFT_OUT = "The cause is left out while a stored secret cannot be read."
"""A log then has this in place of a server's words."""


def mask_known(text: str, kind: int = OWN_TEXT) -> str:
    """It never waits for the keychain."""
    for mask in list(by_folder.values()):
        text = mask(text, kind)
    return text
