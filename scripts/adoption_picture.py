"""Export the plan of a real `ariel adopt` on six real servers to docs/adopt.svg, and print it.

`PYTHONPATH=. python scripts/adoption_picture.py`. It installs the servers, so it needs npm.
"""

import io
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from picture import THEME
from rich.console import Console
from rich.text import Text

from benchmarks.upstreams import six_servers
from tests.support.wire import ARIEL

PICTURE = Path(__file__).parents[1] / "docs" / "adopt.svg"
COMMAND, COLUMNS = ["adopt", "claude-code"], 80
RULES = {"permissions": {"deny": ["mcp__git__git_reset"], "ask": ["mcp__filesystem__write_file"]}}


def real_run() -> str:
    """What the command prints in a scratch home, with its colours."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / ".claude").mkdir()
        (home / ".claude.json").write_text(json.dumps(six_servers(home / "project")))
        (home / ".claude" / "settings.json").write_text(json.dumps(RULES))
        environment = {"HOME": folder, "PATH": os.environ["PATH"], "PYTHONUTF8": "1", "COLUMNS": str(COLUMNS)}
        environment |= {"FORCE_COLOR": "1", "TERM": "xterm-256color"}
        options = {"cwd": home / "project", "env": environment, "encoding": "utf-8"}
        output = subprocess.check_output([ARIEL, *COMMAND, "--yes"], **options)
    if "6 servers" not in output or re.search(r"(?<![\w~])/\w+/", output):
        raise SystemExit(f"A server stayed, or the plan shows a path of this machine:\n{output}")
    return output


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS, color_system="truecolor", _environ={})
    console.print(Text.from_ansi(real_run().rstrip()), soft_wrap=True)
    print(console.export_text(clear=False), end="")
    svg = console.export_svg(title=f"ariel {' '.join(COMMAND)}", theme=THEME, unique_id="t", font_aspect_ratio=0.602)
    PICTURE.write_text(portable(svg), encoding="utf-8", newline="\n")


def portable(svg: str) -> str:
    """Without rich's remote font, and with the leading blanks that some viewers drop."""
    svg = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL)
    svg = svg.replace("<text ", '<text xml:space="preserve" ')
    return svg.replace("Fira Code, monospace", "Menlo, Consolas, 'DejaVu Sans Mono', monospace")


if __name__ == "__main__":
    main()
