"""Which regular expressions mean the same to every server.

A schema does not say whether JavaScript, Python, Go or Java reads its patterns. They agree on a common syntax, as long
as the text is printable ASCII: beyond that they differ on `\\w`, `\\d`, `.` and `$`.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from mcp_server.messages import Json

if TYPE_CHECKING:
    from jsonschema_rs import RegexOptions

PLAIN_TEXT: Json = {"type": "string", "maxLength": 10_000, "not": {"pattern": "[^ -~]"}}
"""The schema of the texts that a pattern is tried on."""
_LONGEST_PATTERN = 2000
_MOST_COMPILED_BYTES = 50_000
_ESCAPE = r"\\(?:[dDwWsSnrtf]|[!-&(-/:;=?@\[-^{-~]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
_COMMON_SYNTAX = re.compile(
    rf"""(?:
        {_ESCAPE} | \\[bB]
        | \[ \^?+ (?: {_ESCAPE} | (?!&&|--|~~|\|\|) [^\\\[\]] )++ \]  # no nested class, and no operation on sets
        | \(\?: | \( (?![?*])
        | \{{ \d+ (?:,\d*)? \}}
        | [^\\\[\]({{}}]
    )*+""",
    re.VERBOSE,
)


def linear_engine() -> "RegexOptions":
    """No pattern can make it backtrack."""
    import jsonschema_rs

    return jsonschema_rs.RegexOptions(size_limit=_MOST_COMPILED_BYTES)


@lru_cache(maxsize=1024)
def is_portable(pattern: str) -> bool:
    import jsonschema_rs

    # `/^a$/i` is a literal of JavaScript or PHP, whose slashes are no part of the pattern.
    if len(pattern) > _LONGEST_PATTERN or pattern.startswith("/") or not _COMMON_SYNTAX.fullmatch(pattern):
        return False
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=linear_engine())
    except ValueError:
        return False
    return True
