"""Export the plan of a real `ariel adopt` on six real servers to docs/images/adopt.svg, and print it.

`PYTHONPATH=. python scripts/adoption_picture.py`. It installs the servers, so it needs npm.
"""

import io
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from picture import svg_of
from rich.console import Console
from rich.text import Text

from benchmarks.upstreams import six_servers
from tests.support.wire import ARIEL

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "adopt.svg"
COMMAND, COLUMNS = ["adopt", "claude-code"], 80


def real_run() -> str:
    """What the command prints in a scratch home, with its colours."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / ".claude.json").write_text(json.dumps(six_servers(home / "project")))
        environment = {"HOME": folder, "PATH": os.environ["PATH"], "PYTHONUTF8": "1", "COLUMNS": str(COLUMNS)}
        environment |= {"FORCE_COLOR": "1", "TERM": "xterm-256color"}
        options = {"cwd": home / "project", "env": environment, "encoding": "utf-8"}
        output = subprocess.check_output([ARIEL, *COMMAND, "--yes"], **options)
    if "Wrapped 6 servers" not in output or re.search(r"(?<![\w~])/\w+/", output):
        raise SystemExit(f"A server stayed, or the plan shows a path of this machine:\n{output}")
    return output


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS, color_system="truecolor", _environ={})
    console.print(Text.from_ansi(real_run().rstrip()), soft_wrap=True)
    print(console.export_text(clear=False), end="")
    PICTURE.write_text(svg_of(console, f"ariel {' '.join(COMMAND)}"), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
