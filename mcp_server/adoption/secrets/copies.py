"""The other files that hold a moved secret. Ariel's own lose it, and the rest are named."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.merge import KeyPath
from mcp_server.adoption.editing.safe_write import (
    EditError,
    KeptFile,
    backups_folder,
    backups_of,
    is_private,
    is_tracked,
    may_be_committed,
)
from mcp_server.adoption.record import Copy, SecretName
from mcp_server.adoption.secrets.spots import spots_in
from mcp_server.clients.model import Client, Syntax
from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.config.secrets import evident_secrets, may_be_ordinary
from mcp_server.messages import Json, map_texts, object_in
from slots.common.atomic_write import PARTIAL
from slots.common.textfile import decode

_LARGEST_BYTES = 64 * 2**20


class Search:
    """Finds values in a file, in any encoding and under any escapes of its syntax."""

    def __init__(self, values: Iterable[str]) -> None:
        whole = set(values)
        parts = evident_secrets([("", value) for value in whole]) | {value.removeprefix("Bearer ") for value in whole}
        self._wanted = whole | {part for part in parts if not may_be_ordinary(part)}

    def finds_in(self, path: Path, syntax: Syntax) -> bool:
        try:
            if not self._wanted or not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
                return False
            return self.finds_in_text(decode(path.read_bytes()).text, syntax)
        except (OSError, ValueError):
            return False

    def finds_in_text(self, text: str, syntax: Syntax) -> bool:
        texts = [text]
        if "\\" in text or syntax != "json":
            with suppress(EditError):
                map_texts(merge.parsed(text, syntax), texts.append)
        return any(value in each for each in texts for value in self._wanted)


def own_copies(
    path: Path, syntax: Syntax, configs: Collection[Path], values: Mapping[SecretName, str]
) -> dict[Path, Copy]:
    """What must change in the files that Ariel wrote: a backup goes, and ariel.toml gets references."""
    search, copies = Search(values.values()), {}
    files: dict[Path, Syntax] = {**dict.fromkeys(configs, "toml"), path: syntax}
    for file, its_syntax in files.items():
        for backup in backups_of(file):
            is_ariels = is_private(backup) and not backup.is_symlink() and not is_tracked(backup)
            if is_ariels and search.finds_in(backup, its_syntax):
                copies[backup] = Copy(before=backup.read_bytes(), after=None)
    for config in configs:
        with suppress(EditError):  # it is then named as a file that still holds one
            copies |= _with_references(KeptFile(config), values)
    return copies


def leftovers(path: Path, syntax: Syntax, configs: Collection[Path], values: Iterable[str]) -> list[Path]:
    """The temporary files of a killed edit."""
    search = Search(values)
    folders: dict[Path, Syntax] = {path.resolve().parent: syntax}
    for folder in (*(config.resolve().parent for config in configs), backups_folder()):
        folders.setdefault(folder, "toml")
    return [each for folder in folders for each in folder.glob(f"{PARTIAL}*") if search.finds_in(each, folders[folder])]


def clients_backups(client: Client, path: Path) -> Iterator[Path]:
    """Copies that the client, an editor or the person may have made."""
    for file in dict.fromkeys([path, path.resolve()]):
        yield from (each for each in sorted(file.parent.glob(f"*{glob.escape(file.stem)}*")) if each != file)
    if client.backups:
        yield from client.backups.candidates()


def mentions(path: Path, name: str) -> bool:
    """Whether a file may take this secret from the store."""
    try:
        return names_secret(decode(path.read_bytes()).text, name)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, ValueError):
        return True


def names_secret(text: str, name: str) -> bool:
    """After `--secret VARIABLE=`, or in `${secret:NAME}`. JSON may escape its slashes."""
    return re.search(rf"(?:=|secret:\s*){re.escape(name)}(?![\w.%@/-])", text.replace("\\/", "/")) is not None


def _with_references(config: KeptFile, values: Mapping[SecretName, str]) -> dict[Path, Copy]:
    if config.raw is None or may_be_committed(config.path):
        return {}
    data_dir = LightSettings({"config": config.path}, Environment(), ()).data_dir
    references = {
        value.replace("${", "$${"): f"${{secret:{secret.name}}}"
        for secret, value in values.items()
        if secret.data_dir == data_dir
    }
    text, servers = config.text, object_in(merge.parsed(config.text, "toml"), "servers")
    for name in servers:
        text = merge.merged(text, _replacements(("servers", name), object_in(servers, name), references), "toml")
    if text == config.text:
        return {}
    config.check_writable()
    return {config.path: Copy(before=config.raw, after=config.encoded(text))}


def _replacements(place: KeyPath, entry: Json, references: Mapping[str, str]) -> merge.Changes:
    changes: dict[KeyPath, object] = {}
    for spot in spots_in(entry):
        reference = references.get(spot.value)
        if reference and spot.part == "args" and isinstance(entry["args"], list):
            entry["args"][spot.key] = spot.lead + reference
            changes[*place, "args"] = entry["args"]
        elif reference and spot.part == "url":
            changes[*place, "url"] = reference
        elif reference and spot.part in ("env", "headers"):
            changes[*place, spot.part, spot.key] = reference
    return changes
