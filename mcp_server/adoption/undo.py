"""Undoing an adoption. With its record, an untouched file gets its earlier bytes; without, each entry is unwrapped."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_server.adoption import finding, merged_form, own_hooks
from mcp_server.adoption.client_file import ClientFile, settings_of, usual_files
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.ariel_toml import editing
from mcp_server.adoption.editing.merge import Changes, KeyPath, value_at
from mcp_server.adoption.editing.safe_write import EditError, KeptFile, is_private, locked
from mcp_server.adoption.record import AdoptionRecords, ChangedFile, EncryptedRecord, MergedRecord, read_record
from mcp_server.adoption.secrets.returning import ReturnedSecret, Returning
from mcp_server.adoption.wrapped_entry import ClientEntry
from mcp_server.clients.model import ENTRY_NAME, Client, Syntax
from mcp_server.clients.records import CLIENTS
from mcp_server.config.client_files.server import ClientServer
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, flag_for
from mcp_server.messages import Json
from mcp_server.settings import variable_for
from mcp_server.wrap.known import KnownServers
from mcp_server.wrap.line import OPTIONS, POLICIES, SANDBOX, WrapLine
from slots.common.textfile import decode
from tiers import PRIMITIVES

_WITH_SECRETS = ("url", "header", "secret")
"""The options of a wrapped entry that may have a later value of a secret."""


@dataclass(frozen=True)
class UndoneServer:
    """What became of one entry: `restored`, or `kept` as it is."""

    name: str
    status: str
    detail: str = ""


@dataclass
class UndoReport:
    """What an undo did to one client's file, or would do."""

    client: str
    file: str
    adopted: bool = False
    written: bool = False
    same_bytes: bool = False
    """Every file is known to have the bytes that it had."""
    servers: list[UndoneServer] = field(default_factory=list)
    secrets: list[ReturnedSecret] = field(default_factory=list)
    problem: str | None = None


class Undoing:
    """The changes that take back the adoption of one file, as the files are now. Raises ConfigError."""

    def __init__(self, client: Client, path: Path, records: AdoptionRecords, *, thorough: bool = False) -> None:
        """`thorough` also removes what was there before the adoption."""
        self._client, self._path, self._records, self._thorough = client, path, records, thorough
        self.record = records.of(path)
        self.secrets = Returning(client, path, self.record, records)
        if isinstance(self.record, EncryptedRecord):
            self.record = self.record.model_copy(update={"files": self.secrets.contents.files})
        self.moved: merged_form.MovedServers | None = None
        if isinstance(self.record, MergedRecord):
            self.moved = merged_form.MovedServers(self.record, records)
        self.rows: list[UndoneServer] = []
        self._removed_lines: list[WrapLine] = []
        self._was_adopted = self.record is not None or thorough
        self.files: dict[Path, tuple[KeptFile, bytes | None]] = {}
        """Each file as it is, and its bytes after the undo. None is no file."""
        for each, syntax in finding.changed_files(client, path, self.record).items():
            with editing(each):
                file = KeptFile(each)
                self.files[file.path] = file, self._undone(file, syntax)
        undone = self.files[path.resolve()][1]
        self.secret_rows = self.secrets.outcome(None if undone is None else _text(undone))

    @property
    def changes_anything(self) -> bool:
        return self.record is not None or any(data != file.raw for file, data in self.files.values())

    @property
    def same_bytes(self) -> bool:
        if self.record is None:
            return False
        return all(self.files[path][1] == change.before for path, change in self.record.files.items())

    def carry_out(self) -> None:
        """Under the files' locks. The record goes last, so that an undo that was cut short can be run again."""
        for file, data in self.files.values():
            if data != file.raw:
                with editing(file.path):
                    file.replace(data, private=self._must_be_private(file))
        if self.moved:
            self.moved.remove_from_config()
        self.secrets.clean_up()
        if self.record:
            self._records.delete(self.record)
        self.secrets.remove_key()

    def forget_runs(self, data_dir: Path) -> None:
        """So that `catalog` no longer lists the servers that were unwrapped. `data_dir` is for a line that has none."""
        for line in self._removed_lines:
            KnownServers(Path(line.options.get("data_dir", data_dir)).expanduser()).forget(line.name)

    def _undone(self, file: KeptFile, syntax: Syntax) -> bytes | None:
        change = self.record.files.get(file.path) if self.record else None
        if file.raw is None and not self.moved:
            return None
        if self.record and not change and not self._thorough and file.path != self._path.resolve():
            return file.raw  # any hooks there are not this adoption's
        earlier = _document(change.before, syntax) if change else {}
        text = self._undone_text(file, syntax, change, earlier)
        now = merge.parsed(text, syntax)
        if self.moved and file.path == self._path.resolve():
            self._note_moved(self.moved, earlier, now)
        is_outdated = self.secrets.is_rotated and file.path == self._path.resolve()
        if change and self._is_untouched(file, change) and not is_outdated and (not self._thorough or now == earlier):
            return change.before
        if change and change.before is None and not now:
            return None
        if text == file.text:
            return file.raw
        return file.encoded(text)

    def _is_untouched(self, file: KeptFile, change: ChangedFile) -> bool:
        return file.raw in (change.before, change.after, self.secrets.contents.replaced.get(file.path), None)

    def _undone_text(self, file: KeptFile, syntax: Syntax, change: ChangedFile | None, earlier: Json) -> str:
        text = file.text
        if self.moved and change and self._is_untouched(file, change):
            text = _text(change.before)
        elif self.moved and change:
            text = merged_form.reverted(text, change, self.moved.record)
        if file.path == self._path.resolve():
            text = self._unwrapped(text, earlier, change)
        keeps_hooks = own_hooks.has_hooks(earlier) and not self._thorough
        if syntax != "json" or keeps_hooks or not self._was_adopted:
            return text
        return merge.merged(text, own_hooks.without_hooks(merge.parsed(text, syntax), earlier), syntax)

    def _unwrapped(self, text: str, earlier: Json, change: ChangedFile | None) -> str:
        dialect = self._client.dialect
        source = ClientFile(self._path, self._client, merge.parsed(text, dialect.syntax))
        for server in source.servers:
            entry = ClientEntry(source.document, server.place, dialect)
            if entry.is_wrapped:
                self._was_adopted = True
                text = self._unwrap(text, server, entry, ClientEntry(earlier, server.place, dialect))
        for server in source.servers:
            if server.is_ariel:
                changes = self._without_own_entry(server, source.document, earlier, change)
                text = merge.merged(text, changes, dialect.syntax)
        return text

    def _unwrap(self, text: str, server: ClientServer, entry: ClientEntry, before: ClientEntry) -> str:
        syntax, keeps_wrap = self._client.dialect.syntax, before.is_wrapped and not self._thorough
        try:
            spelt_out = self.secrets.spelt_out(text, entry, before, keeps_wrap=keeps_wrap)
            if spelt_out != text:
                entry = ClientEntry(merge.parsed(spelt_out, syntax), server.place, self._client.dialect)
            if keeps_wrap:
                options = before.wrap_line.options | {name: entry.wrap_line.options.get(name) for name in _WITH_SECRETS}
                text = merge.merged(spelt_out, entry.wrapped(before.program, options), syntax)
                self.rows.append(UndoneServer(server.name, "kept", "it was wrapped before. Another undo unwraps it"))
                return text
            text = merge.merged(spelt_out, entry.unwrapped(before), syntax)
        except EditError as refusal:
            self.rows.append(UndoneServer(server.name, "kept", str(refusal)))
            return text
        self._removed_lines.append(entry.wrap_line)
        lapsed = [flag_for(name) for name in entry.wrap_line.options if OPTIONS[name].group in (POLICIES, SANDBOX)]
        detail = f"it no longer has {', '.join(lapsed)}" if lapsed else ""
        self.rows.append(UndoneServer(server.name, "restored", detail))
        return text

    def _without_own_entry(self, ariel: ClientServer, now: Json, earlier: Json, change: ChangedFile | None) -> Changes:
        place, syntax = ariel.place, self._client.dialect.syntax
        written = value_at(_document(change.after, syntax), place) if change else None
        before = value_at(earlier, place)
        is_for_memory = ariel.name == ENTRY_NAME and settings_of(ariel).get(variable_for("expose")) == PRIMITIVES
        if before is None and (written is not None or is_for_memory):
            self._was_adopted = True
            return {_removable(now, place, earlier if change else None): None}
        if self._thorough or self.record is None:
            detail = "no adoption is known to have added it. Remove it before you uninstall"
            self.rows.append(UndoneServer(ariel.name, "kept", detail))
        if before is not None and value_at(now, place) == written:
            return dict(_differences(place, written, before))
        return {}

    def _note_moved(self, moved: merged_form.MovedServers, earlier: Json, now: Json) -> None:
        for server in moved.record.servers:
            is_back, detail = moved.settle(server, earlier, now)
            self.rows.append(UndoneServer(server.place[-1], "restored" if is_back else "kept", detail))

    def _must_be_private(self, file: KeptFile) -> bool:
        """Whether it gets a new secret, or was private when its secrets left it and has been opened to others since."""
        if self.secrets.writes_new_secret and file.path == self._path.resolve():
            return True
        change = self.record and (self.moved or self.secrets.moved) and self.record.files.get(file.path)
        return bool(change and change.private and not is_private(file.path))


def undo(client: Client, path: Path, flags: Flags, *, dry_run: bool, thorough: bool = False) -> UndoReport:
    records = finding.records_for(client, path, flags)
    with nullcontext() if dry_run else locked(*finding.paths_to_lock(client, path, records)):
        undoing = Undoing(client, path, records, thorough=thorough)
        if not dry_run:
            undoing.carry_out()
            undoing.forget_runs(finding.own_data_dir(flags))
    adopted = undoing.changes_anything
    written = adopted and not dry_run
    return UndoReport(client.name, str(path), adopted, written, undoing.same_bytes, undoing.rows, undoing.secret_rows)


def undo_all(flags: Flags, *, dry_run: bool) -> list[UndoReport]:
    """Every file that is on record or in a client's usual place. One that fails does not stop the others."""
    files = {path.resolve(): (client, path) for client, path in reversed(usual_files())}
    folders = {AdoptionRecords.usual().data_dir, finding.own_data_dir(flags)}
    for client, path in files.values():
        folders.update(finding.data_dirs(client, path, flags))
    reports = []
    for stored in (each for folder in sorted(folders) for each in AdoptionRecords(folder).paths()):
        try:
            record = read_record(stored)
        except ConfigError as error:
            reports.append(UndoReport("", str(stored), problem=str(error)))
            continue
        if record.client in CLIENTS:
            files.setdefault(record.file, (CLIENTS[record.client], record.file))
    for client, path in sorted(files.values(), key=lambda pair: (pair[0].name, pair[1])):
        try:
            reports.append(undo(client, path, flags, dry_run=dry_run, thorough=True))
        except ConfigError as error:
            reports.append(UndoReport(client.name, str(path), problem=str(error)))
    return [report for report in reports if report.adopted or report.servers or report.problem]


def _removable(document: Json, place: KeyPath, earlier: Json | None) -> KeyPath:
    """An entry's place, or that of its table if the adoption made that and nothing else is in it."""
    while len(place) > 1 and earlier is not None and value_at(earlier, place[:-1]) is None:
        if len(value_at(document, place[:-1])) > 1:
            break
        place = place[:-1]
    return place


def _differences(place: KeyPath, now: Any, wanted: Any) -> Iterator[tuple[KeyPath, Any]]:
    if not isinstance(now, dict) or not isinstance(wanted, dict):
        yield place, wanted
        return
    for key in now | wanted:
        yield from _differences((*place, key), now.get(key), wanted.get(key))


def _document(raw: bytes | None, syntax: Syntax) -> Json:
    return merge.parsed(_text(raw), syntax)


def _text(raw: bytes | None) -> str:
    return decode(raw or b"").text
