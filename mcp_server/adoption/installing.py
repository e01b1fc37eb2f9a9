"""Putting Ariel's own entry, or its hooks, in a client's file, or saying what to put there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mcp_server.adoption import own_entry, own_hooks
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.safe_write import EditError, KeptFile, locked, may_be_committed
from mcp_server.adoption.own_entry import DATABASE_URL
from mcp_server.clients.model import Client, Syntax
from mcp_server.config import Config
from mcp_server.messages import Json, object_in


@dataclass
class Installation:
    """What Ariel needs in a client's file, and whether it was written there."""

    file: Path
    syntax: Syntax
    shown: merge.Changes
    """The additions, without secrets, for a person to make by hand."""
    written: bool = False
    changed: bool = False
    backup: Path | None = None
    kept_env: list[str] = field(default_factory=list)
    """The variables of an earlier entry that stay as they were."""
    refused: str | None = None
    notes: list[str] = field(default_factory=list)


def install_entry(client: Client, path: Path, config: Config, *, write: bool, in_project: bool) -> Installation:
    entry = own_entry.entry_for(client, config)
    document = _document(path, client)
    place = own_entry.entry_place(client, document)
    done = Installation(path, client.dialect.syntax, {place: own_entry.without_secrets(client, entry)})
    if write:
        with _noting_refusal(done), locked(path):
            _write_entry(done, client, entry, config, in_project)
    done.notes = [*own_entry.notes_on_allow_list(client, document), *_notes(client, entry, config, done)]
    if own_entry.PROJECT not in done.kept_env:
        done.notes += own_entry.notes_on_project(client, entry, in_project=in_project)
    return done


def install_hooks(client: Client, path: Path, config: Config, *, write: bool) -> Installation:
    done = Installation(path, "json", own_hooks.hook_changes(client, {}, config))
    if write:
        with _noting_refusal(done), locked(path):
            kept = KeptFile(path)
            _save(done, kept, own_hooks.hook_changes(client, merge.parsed(kept.text, "json"), config))
    remark = own_hooks.hooks_of(client).remark
    if remark:
        done.notes.append(remark)
    return done


def notes_on_hooks_tools(client: Client, entry_file: Path, config: Config) -> list[str]:
    """Says so if hooks with these settings would have no tools beside them, or another project than those."""
    document = _document(entry_file, client)
    entry = merge.value_at(document, own_entry.entry_place(client, document))
    if not isinstance(entry, dict):
        return [f"Hooks have the agent call `think`, which needs Ariel's entry. Run `ariel install {client.name}` too."]
    of_tools = object_in(entry, client.dialect.env_key).get(own_entry.PROJECT) or None
    if of_tools == own_entry.settings_as_variables(config).get(own_entry.PROJECT):
        return []
    fix = f"with {own_entry.PROJECT}={of_tools}" if of_tools else f"without {own_entry.PROJECT}"
    return [f"These hooks have another project than Ariel's entry in {entry_file}. To match it, run this {fix}."]


@contextmanager
def _noting_refusal(done: Installation) -> Iterator[None]:
    try:
        yield
    except EditError as refusal:
        done.refused = f"{done.file} is left as it is: {refusal}."


def _document(path: Path, client: Client) -> Json:
    """What the file holds. Empty if it cannot be read."""
    try:
        return merge.parsed(KeptFile(path).text, client.dialect.syntax)
    except EditError:
        return {}


def _write_entry(done: Installation, client: Client, entry: Json, config: Config, in_project: bool) -> None:
    env_key = client.dialect.env_key
    env = entry[env_key]
    if DATABASE_URL in env and (in_project or may_be_committed(done.file)):
        raise EditError(own_entry.NO_PLACE_FOR_A_SECRET)
    kept = KeptFile(done.file)
    document = merge.parsed(kept.text, done.syntax)
    place = own_entry.entry_place(client, document)
    changes = own_entry.entry_changes(client, document, entry, config)
    _save(done, kept, changes, private=DATABASE_URL in env)
    for name, value in object_in(merge.value_at(document, place) or {}, env_key).items():
        if value != env.get(name, "") and (*place, env_key, name) not in changes:
            done.kept_env.append(name)


def _save(done: Installation, kept: KeptFile, changes: merge.Changes, *, private: bool = False) -> None:
    text = merge.merged(kept.text, changes, done.syntax)
    if text != kept.text:
        done.backup = kept.save(text, private=private)
        done.changed = True
    done.written = True


def _notes(client: Client, entry: Json, config: Config, done: Installation) -> list[str]:
    dialect, notes = client.dialect, []
    if DATABASE_URL in entry[dialect.env_key]:
        where = "The file has it, and only you can read that file." if done.written else "Fill it in."
        notes.append(f"{DATABASE_URL} is not shown, as it may hold a password. {where}")
    variables = own_entry.needed_variables(client, config)
    if variables:
        where = "its environment" if dialect.reference or dialect.pass_env_key else "this entry's `env`: add them there"
        notes.append(f"Your servers need {', '.join(variables)}, which {client.title} takes from {where}.")
    if done.kept_env:
        notes.append(f"The entry keeps its earlier {', '.join(done.kept_env)}.")
    if "ARIEL_EXPOSE" in done.kept_env and config.file.servers:
        notes.append("A server that ARIEL_EXPOSE does not select stays hidden. --expose replaces it.")
    return notes
