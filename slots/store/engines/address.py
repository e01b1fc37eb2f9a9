"""Checking a database URL without loading the driver, so that settings can refuse a bad one at start."""

import re
from importlib.util import find_spec

from slots.common.extras import how_to_add

_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_HOST = r"(?:\[[^\]@/]*\]|[^\[\]@/:?,]*)(?::[0-9]*)?"
# libpq would take a part of an unescaped password for the host or port, and then quote it in its errors.
_REST = re.compile(rf"(?:[^@/]*@)?{_HOST}(?:,{_HOST})*(?:[/?][^@]*)?")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})|%00|\s")


def postgres_url(url: str) -> str:
    """The URL as libpq takes it. Raises ValueError with the fix, and never with a part of the URL."""
    url = url.strip()
    scheme = _SCHEME.match(url)
    if not scheme:
        raise ValueError("use postgresql://user:password@host:5432/database, or leave it unset for SQLite")
    rest = url[scheme.end() :]
    if not _REST.fullmatch(rest) or _BAD_ESCAPE.search(rest):
        raise ValueError("give a numeric port, and in names and passwords write @ / % and space as %40 %2F %25 %20")
    if find_spec("psycopg") is None:
        fix = how_to_add("postgres").removesuffix(".")
        raise ValueError(f"install Ariel again with the extra `postgres`, which brings the driver. {fix}")
    return f"postgresql://{rest}"
