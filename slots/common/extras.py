"""Telling someone how to add an extra. An installer drops those that its command does not name."""

from importlib.util import find_spec

_MODULES = {
    "otel": "opentelemetry.sdk",
    "postgres": "psycopg",
    "sandbox": "nono_py",
    "scripts": "pydantic_monty",
    "semantic": "onnxruntime",
}


def how_to_add(extra: str) -> str:
    """A sentence, whose command also names the extras that are installed."""
    wanted = [name for name, module in _MODULES.items() if name == extra or find_spec(module)]
    return f"In a checkout of Ariel, run `uv tool install --reinstall '.[{','.join(wanted)}]'`."
