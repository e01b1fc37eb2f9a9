"""Reading a file that a person saved, whichever editor they used."""

import codecs
from pathlib import Path


def read_text(path: Path) -> str:
    """The file's text with `\\n` line ends: UTF-8, UTF-16 with a BOM, or else Windows-1252."""
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")
