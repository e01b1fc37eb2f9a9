"""The two memory servers that Ariel imports from, each installed in an environment of its own."""

import subprocess
import tarfile

from benchmarks.outside import FOLDER, pip_install

A_MEMORY = "a-memory==1.13.0"
_MISSING_FROM_THE_WHEEL = ("repositories", "autohooks")


def a_memory():
    """The folder of its commands. Its wheel does not start without two packages that only its sdist has."""
    commands = pip_install(FOLDER / "a-memory", [A_MEMORY])
    packages = next(commands.parent.glob("lib/*/site-packages"))
    if not (packages / _MISSING_FROM_THE_WHEEL[-1]).exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "a-memory", "--dest", commands.parent, A_MEMORY]
        subprocess.run([commands / "python", "-m", "pip", *download], check=True)
        with tarfile.open(next(commands.parent.glob("*.tar.gz"))) as sdist:
            for member in sdist:
                member.name = member.name.partition("/")[2]
                if member.name.partition("/")[0] in _MISSING_FROM_THE_WHEEL:
                    sdist.extract(member, packages, filter="data")
    return commands
