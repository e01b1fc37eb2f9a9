"""Other people's programs, installed for benchmarks into a folder of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".bench"


def npm_install(folder, packages):
    """The folder of the packages' commands. They are installed once."""
    if not shutil.which("npm"):
        sys.exit("This benchmark needs Node and npm on the PATH.")
    _once(folder, packages, [["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder, *packages]])
    return folder / "node_modules" / ".bin"


def pip_install(folder, packages):
    """As `npm_install`, into a virtual environment."""
    install = [folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages]
    _once(folder, packages, [[sys.executable, "-m", "venv", folder], install])
    return folder / "bin"


def _once(folder, packages, commands):
    stamp, wanted = folder / "installed", " ".join(packages)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {wanted} into {folder}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr, env=environment)
    stamp.write_text(wanted)
