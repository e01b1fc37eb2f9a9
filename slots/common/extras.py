"""Telling someone how to add an extra. An installer drops those that its command does not name."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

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
    return f"In a checkout of Ariel, run `{_installer()} '.[{','.join(wanted)}]'`."


def _installer() -> str:
    """Any other would install a second copy."""
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool install --reinstall"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx install --force"
    python = shlex.quote(sys.executable)
    return f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
