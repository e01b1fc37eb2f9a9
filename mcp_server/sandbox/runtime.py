"""What a server needs in order to run: the system's libraries, its program, and that program's installation.

An installation is known by its shape, never by a file's word alone: a server may have written that file.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from mcp_server.sandbox.links import is_within, resolve

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu")
_IN_ETC = re.compile(
    r"alternatives|ca-certificates|crypto-policies|fonts|gitconfig|group|hosts|java.*|ld[.-].*|localtime|mime\.types"
    r"|nsswitch\.conf|os-release|passwd|protocols|python3.*|services|timezone"
)
_CERTIFICATES = ("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem")
_CERTIFICATE_VARIABLES = ("CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "lib/python3*/os.py", "lib/node_modules", "lib/jvm.cfg")
_INSTALLED = ("bin", "lib", "lib64", "libexec", "conf", "ssl", "pyvenv.cfg", "Cellar", "opt")
_OF_A_VERSION_MANAGER = ("bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions", "installs")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|ruby|perl|php|java|(ba|da|z)?sh")
_SCRIPTS = (".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar", ".sh")
_NODE_SCRIPTS = (".js", ".mjs", ".cjs", ".ts")
_TAKE_A_VALUE = ("-X", "-W", "-r", "--require", "--import", "--loader")
_SHEBANG = re.compile(rb"#! *(?:/usr/bin/env +(?:-S +)?)?(\S+)")
_REGISTRY = re.compile(r"^\s*((?:@[\w.-]+:)?registry)\s*=\s*([^\s@]+)\s*$", re.MULTILINE)
_RESOLVED = re.compile(r'"resolved": "(https?://[^"]+?)/(?:@[^/"]+/)?[^/"]+/-/')
_NPM_PACKAGE = re.compile(r"(?:--package=)?((?:@[\w.-]+/)?\w[\w.-]*)(?:@.*)?")
_UV_BUCKET = re.compile(r"[a-z-]+-v\d+")


class Runtime:
    """The paths to show for one command, and the variables that make its launcher work from a read-only cache."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], cwd: Path, writable: list[Path]) -> None:
        """Raises FileNotFoundError if there is no such program."""
        self._variables, self._cwd, self._writable = variables, cwd, writable
        self._home = Path(variables.get("HOME") or os.sep)
        self.read = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _CERTIFICATES)]
        self.read += [path for path in Path("/etc").iterdir() if _IN_ETC.fullmatch(path.name)]
        self.scratch: list[Path] = []
        """Folders that the server gets empty, in memory, but for what `read` has in them."""
        self.copied: list[Path] = []
        """Files of which it gets a copy there."""
        self.variables: dict[str, str] = {}
        self._seen: set[Path] = set()

        program = self._find(command[0])
        if program is None:
            raise FileNotFoundError(2, "No such file or directory", command[0])
        self.add_program(program)
        if _INTERPRETER.fullmatch(program.name):
            self._add_script(command[1:])
        elif program.name in ("npx", "npm"):
            self._add_npm_cache(command[1:])
        elif program.name in ("uvx", "uv"):
            self._add_uv_cache(program)
        for name in _CERTIFICATE_VARIABLES:
            if variables.get(name, "").endswith((".pem", ".crt")):
                self._add_unless_writable(cwd / variables[name])

    def add_program(self, program: Path | None) -> None:
        if program is None or program in self._seen or not shutil.which(program):
            return
        self._seen.add(program)
        real, links = resolve(program)
        self.read.append(program)
        for place in (program, *links, real):
            self._add_installation(place.parent)
        self._add_packages(real)
        with suppress(OSError), real.open("rb") as file:
            interpreter = _SHEBANG.match(file.read(256))
            if interpreter:
                self.add_program(self._find(os.fsdecode(interpreter[1])))

    def _find(self, name: str) -> Path | None:
        if os.sep in name:
            return self._cwd / name if os.path.exists(self._cwd / name) else None  # noqa: PTH110
        folders = (str(self._cwd / folder) for folder in os.get_exec_path(self._variables))
        found = shutil.which(name, path=os.pathsep.join(folders))
        return Path(found) if found else None

    def _add_installation(self, folder: Path) -> None:
        """`folder` holds a program."""
        prefix = folder.parent
        if prefix in self._seen or folder.name not in ("bin", "shims") or str(prefix) in _SYSTEM:
            return
        self._seen.add(prefix)
        real = resolve(prefix).real
        if prefix == self._home / ".local" and not is_within(real, self._writable):  # of `pip install --user`
            self.read += prefix.glob("lib/python3*")
        if folder.name == "shims":  # of a version manager, such as pyenv
            names: tuple[str, ...] = _OF_A_VERSION_MANAGER
            is_known = (real / "versions").is_dir() or (real / "installs").is_dir()
        else:
            names = _INSTALLED
            is_known = any(any(real.glob(mark)) for mark in _MARKS)
        if not is_known:
            return
        if is_within(real, self._writable):
            self.read.append(prefix)
        else:
            self.read += [prefix / name for name in names]
        if (real / "pyvenv.cfg").exists():
            self.add_program(prefix / "bin/python")

    def _add_packages(self, file: Path) -> None:
        """A Node program imports from the `node_modules` that it lies in."""
        if "node_modules" in file.parts:
            self.read.append(Path(*file.parts[: file.parts.index("node_modules") + 1]))

    def _add_script(self, arguments: Sequence[str]) -> None:
        """The file that an interpreter runs. If it imports its neighbours, their folder must be listed."""
        words = (word for before, word in pairwise(["", *arguments]) if before not in _TAKE_A_VALUE)
        script = next((word for word in words if not word.startswith("-")), "")
        if script.endswith(_SCRIPTS) and self._add_unless_writable(self._cwd / script):
            real = resolve(self._cwd / script).real
            self._add_packages(real)
            if real.suffix in _NODE_SCRIPTS and "node_modules" not in real.parts:
                self._add_checkout(real)

    def _add_checkout(self, script: Path) -> None:
        """Of a Node package, what a script in a folder such as `dist` imports, and not its `.env`."""
        root = next((folder for folder in script.parents if os.path.isfile(folder / "package.json")), None)  # noqa: PTH113
        if root is None or self._home.is_relative_to(root) or is_within(root, self._writable):
            return
        self.read += [root / "package.json", root / "node_modules"]
        if script.parent != root:
            self.read.append(root / script.relative_to(root).parts[0])

    def _add_unless_writable(self, file: Path) -> bool:
        """Not through a link that the server could have made."""
        is_safe = os.path.isfile(file) and not any(is_within(link, self._writable) for link in resolve(file).links)  # noqa: PTH113
        if is_safe:
            self.read.append(file)
        return is_safe

    def _add_npm_cache(self, arguments: Sequence[str]) -> None:
        cache = npm_cache(self._variables, self._home)
        self.scratch.append(cache)
        self.read += [cache / "_npx", cache / "_cacache/content-v2"]
        self.variables |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
        # The file may hold tokens, so it stays hidden. The cache goes by the registry's address.
        for key, address in _REGISTRY.findall(_text_of(self._home / ".npmrc")):
            if f"npm_config_{key}" not in map(str.lower, self._variables):
                self.variables[f"npm_config_{key}"] = address
        registries = {value for name, value in (self.variables | dict(self._variables)).items() if _is_registry(name)}
        for lock in cache.glob("_npx/*/node_modules/.package-lock.json"):
            registries.update(_RESOLVED.findall(_text_of(lock))[:1])
        packages = [found[1] for found in map(_NPM_PACKAGE.fullmatch, arguments) if found]
        # npm rewrites an entry of its index as it reads it.
        entries = (_npm_index_entry(registry, package) for registry in registries for package in packages)
        self.copied += {cache / entry for entry in entries if (cache / entry).is_file()}
        if not self.copied:  # its lock files may leave out the registry
            keys = [f'/{package.replace("/", "%2f")}"' for package in packages]
            index = cache.glob("_cacache/index-v5/*/*/*")
            self.copied += [entry for entry in index if any(map(_text_of(entry).__contains__, keys))]

    def _add_uv_cache(self, program: Path) -> None:
        cache = uv_cache(self._variables, self._home)
        self.scratch.append(cache)
        with suppress(OSError):
            self.read += [path for path in cache.iterdir() if _UV_BUCKET.fullmatch(path.name)]
        data = _base(self._variables, "XDG_DATA_HOME", self._home / ".local/share") / "uv"
        self.read.append(_base(self._variables, "UV_PYTHON_INSTALL_DIR", data / "python"))
        tools = _base(self._variables, "UV_TOOL_DIR", data / "tools")
        self.scratch.append(tools)
        self.read += tools.glob("[!.]*")
        self.variables["UV_OFFLINE"] = "1"
        for folder in (Path("/etc"), _base(self._variables, "XDG_CONFIG_HOME", self._home / ".config")):
            if "@" not in _text_of(folder / "uv/uv.toml"):  # an index's address may hold a password
                self._add_unless_writable(folder / "uv/uv.toml")
        for other in (resolve(program).real.with_name("uv"), self._find("python3"), self._find("python")):
            self.add_program(other)


def npm_cache(variables: Mapping[str, str], home: Path) -> Path:
    return _base(variables, "npm_config_cache", _base(variables, "NPM_CONFIG_CACHE", home / ".npm"))


def _is_registry(variable: str) -> bool:
    return variable.lower().startswith("npm_config_") and variable.lower().endswith("registry")


def _npm_index_entry(registry: str, package: str) -> str:
    """Where npm's cache notes the package's list of versions."""
    from hashlib import sha256

    key = f"make-fetch-happen:request-cache:{registry.rstrip('/')}/{package.replace('/', '%2f')}"
    name = sha256(os.fsencode(key)).hexdigest()
    return f"_cacache/index-v5/{name[:2]}/{name[2:4]}/{name[4:]}"


def uv_cache(variables: Mapping[str, str], home: Path) -> Path:
    return _base(variables, "UV_CACHE_DIR", _base(variables, "XDG_CACHE_HOME", home / ".cache") / "uv")


def _base(variables: Mapping[str, str], name: str, default: Path) -> Path:
    named = Path(variables.get(name, ""))
    return named if named.is_absolute() else default


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
