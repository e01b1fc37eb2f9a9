"""Carrying out an adoption. The record is saved first, and each file is replaced atomically, so any state works."""

from dataclasses import dataclass
from pathlib import Path

from mcp_server.adoption import finding, own_entry, own_hooks
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.ariel_toml import editing
from mcp_server.adoption.editing.merge import value_at
from mcp_server.adoption.editing.safe_write import EditError, KeptFile, is_private, is_tracked, locked, may_be_committed
from mcp_server.adoption.plan import Plan
from mcp_server.adoption.record import AdoptionRecord, ChangedFile
from mcp_server.adoption.secrets.encryption import ensure_key
from mcp_server.adoption.secrets.recording import Recording
from mcp_server.adoption.undo import Undoing
from mcp_server.clients.model import Syntax
from slots.common.textfile import decode


@dataclass
class _Edit:
    file: KeptFile
    syntax: Syntax
    text: str
    private: bool = False


def preview(plan: Plan) -> tuple[bool, str]:
    """Whether a client's file changes, and the text that its servers' file will have. Raises ConfigError."""
    edits = _Edits(plan, plan.conversion.undoing if plan.conversion else None)
    return bool(edits.changed()) or plan.conversion is not None, edits.text


def adopt(plan: Plan) -> None:
    """The files are read again under their locks, since a running client may have saved its own meanwhile."""
    paths = finding.paths_to_lock(plan.client, plan.path, plan.records)
    if plan.hooks:
        paths.append(hooks_file(plan))
    if plan.wishes.secrets:
        paths += [config for config in plan.configs if config.parent.is_dir()]
    with locked(*paths):
        undoing = Undoing(plan.client, plan.path, plan.records) if plan.records.of(plan.path) else None
        if undoing and undoing.moved:
            _Edits(plan, undoing).changed()  # a refusal comes before any change
            if plan.moving.values:
                ensure_key(plan.path)
            undoing.carry_out()
            undoing = None
        edits = _Edits(plan, None).changed()
        recording = Recording(plan, undoing.secrets if undoing else None)
        recording.save(_record(plan, edits, undoing), {edit.file.path: edit.file.raw for edit in edits})
        for edit in edits:
            with editing(edit.file.path):
                edit.file.replace(edit.file.encoded(edit.text), private=edit.private)
        recording.clean_up()


def hooks_file(plan: Plan) -> Path:
    return own_hooks.hooks_file(plan.client, plan.source.project)


class _Edits:
    """A plan's changes to the files as they are now, or as `undoing` would leave them."""

    def __init__(self, plan: Plan, undoing: Undoing | None) -> None:
        self._plan, self._undone = plan, undoing.files if undoing else {}
        self._edits: dict[Path, _Edit] = {}
        with editing(plan.path):
            own = self._edit_of(plan.path, plan.client.dialect.syntax)
            self._edit_servers(own)
        self.text = own.text
        if plan.hooks:
            with editing(hooks_file(plan)):
                self._edit_hooks(self._edit_of(hooks_file(plan), "json"))

    def changed(self) -> list[_Edit]:
        edits = [edit for edit in self._edits.values() if edit.text != edit.file.text]
        for edit in edits:
            with editing(edit.file.path):
                edit.file.check_writable()
                edit.file.encoded(edit.text)
        return edits

    def _edit_servers(self, edit: _Edit) -> None:
        plan = self._plan
        document = merge.parsed(edit.text, edit.syntax)
        for row in plan.rows:
            if not row.secret_changes and merge.is_made(document, row.changes):  # by another adoption, a moment ago
                continue
            if value_at(document, row.server.place) != row.entry.table:
                raise EditError("another program has just changed its servers. Run this again")
            for changes in (row.changes, *row.secret_changes):
                edit.text = merge.merged(edit.text, changes, edit.syntax)
        if plan.writes_memory_entry:
            entry = own_entry.entry_for(plan.client, plan.config, portable=plan.wrapping.portable)
            changes = own_entry.entry_changes(plan.client, document, entry, plan.config)
            edit.text = merge.merged(edit.text, changes, edit.syntax)
            edit.private = own_entry.adds_database_url(plan.client, changes)
            if edit.private and (plan.source.project or may_be_committed(plan.path)):
                raise EditError(own_entry.NO_PLACE_FOR_A_SECRET)

    def _edit_hooks(self, edit: _Edit) -> None:
        plan, path = self._plan, edit.file.path
        if is_tracked(path) and not plan.wishes.project:
            raise EditError("git tracks it, and only --project changes such a file")
        portable = plan.wishes.project and may_be_committed(path)
        changes = own_hooks.hook_changes(plan.client, merge.parsed(edit.text, "json"), plan.config, portable=portable)
        edit.text = merge.merged(edit.text, changes, "json")

    def _edit_of(self, path: Path, syntax: Syntax) -> _Edit:
        file = KeptFile(path)
        text = decode(self._undone[file.path][1] or b"").text if file.path in self._undone else file.text
        return self._edits.setdefault(file.path, _Edit(file, syntax, text))


def _record(plan: Plan, edits: list[_Edit], undoing: Undoing | None) -> AdoptionRecord:
    """After an earlier adoption of the same file, one undo takes back both."""
    record = AdoptionRecord(client=plan.client.name, file=plan.path.resolve())
    if undoing and undoing.record:
        record.files = dict(undoing.record.files)
        own = record.files.get(record.file)
        if own and undoing.secrets.is_rotated:  # the record's values must be those of its bytes
            file, before = undoing.files[record.file]
            record.files[record.file] = own.model_copy(update={"before": before, "after": file.raw or b""})
    for edit in edits:
        path, before = edit.file.path, edit.file.raw
        if undoing and path in record.files:
            before = undoing.files[path][1]
        after = edit.file.encoded(edit.text)
        record.files[path] = ChangedFile(syntax=edit.syntax, before=before, after=after, private=is_private(path))
    return record
