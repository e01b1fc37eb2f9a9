"""Parsing a config file's text: TOML, JSON with or without comments, or YAML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from mcp_server.clients.model import Syntax
from mcp_server.errors import ConfigError
from slots.common.textfile import read_text

_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|//.*|/\*[\s\S]*?\*/""")


def syntax_of(path: Path, text: str) -> Syntax:
    if path.suffix.lower() in (".yaml", ".yml"):
        return "yaml"
    return "json" if path.suffix.lower().startswith(".json") or text.lstrip().startswith(("{", "/")) else "toml"


def read_document(path: Path, source: str, syntax: Syntax | None = None) -> tuple[dict[str, Any], Syntax]:
    """Read the file that `source`, such as a flag or a variable, named."""
    return parse_document(read_config_text(path, source), path, syntax)


def read_config_text(path: Path, source: str) -> str:
    try:
        return read_text(path)
    except OSError as error:
        problem = f"The config file {path} ({source}) cannot be read: {error.strerror}. Check the path."
        raise ConfigError(problem) from None
    except ValueError:
        raise ConfigError(f"The config file {path} ({source}) is not text. Save it as UTF-8.") from None


def parse_document(text: str, path: Path, syntax: Syntax | None = None) -> tuple[dict[str, Any], Syntax]:
    syntax = syntax or syntax_of(path, text)
    load = load_yaml if syntax == "yaml" else tomllib.loads
    try:
        document = _load_json(text, path) if syntax == "json" else load(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid {syntax.upper()}: {error}. Correct that line.") from None
    if not isinstance(document, dict):
        raise ConfigError(f'{path}, line 1: the file must hold one object, as in {{"mcpServers": {{...}}}}.')
    return document, syntax


def load_yaml(text: str) -> Any:
    """Raises ValueError, with the line's number. The library's own message quotes the line, which may hold a secret."""
    from ruamel.yaml import YAML  # slow to import, and only one client needs it
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import YAMLError

    try:
        document = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a character is not allowed")
        problem = "a key is given twice" if isinstance(error, DuplicateKeyError) else problem
        raise ValueError(f"line {mark.line + 1}: {problem}" if mark else problem) from None
    return {} if document is None else document


def _load_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        return _load_lenient_json(text, path)


def _load_lenient_json(text: str, path: Path) -> Any:
    """JSON with comments and trailing commas."""
    import json5  # slow to import and to run, and most files do not need it

    for token in _STRING_OR_COMMENT.finditer(text):
        # JSON5 would drop the backslashes of a Windows path in silence.
        if token[0][0] != "/" and set(re.findall(r"\\(.)", token[0])) - set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, token.start()) + 1
            raise ConfigError(f"{path} is not valid JSON: line {line} has a lone backslash. Write \\\\ or /.")
    if text.lstrip().startswith("/") and not _STRING_OR_COMMENT.sub("", text).strip():
        return {}
    try:
        return json5.loads(text)
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^<string>:(\d+) U", r"line \1: u", str(error))
        raise ConfigError(f"{path} is not valid JSON: {cause}. Correct that line, or the one before it.") from None
