"""What a plan says of secrets. It shows no value."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mcp_server.adoption.client_file import usual_files
from mcp_server.adoption.editing.safe_write import backups_of
from mcp_server.adoption.plan import Plan
from mcp_server.adoption.record import AdoptionRecords
from mcp_server.adoption.secrets import copies
from mcp_server.adoption.secrets.moving import Move
from mcp_server.adoption.secrets.recording import Recording
from mcp_server.adoption.secrets.stores import refusing, store_in
from mcp_server.clients.records import CLIENTS
from mcp_server.errors import ConfigError
from slots.common.textfile import decode


@dataclass(frozen=True)
class PlannedSecret:
    """One secret of an entry. It moves to the store under `name`, or it stays for a reason."""

    server: str
    project: str | None
    where: str
    name: str | None
    reason: str | None


@dataclass(frozen=True)
class OtherCopy:
    """A file that still holds a moved value afterwards."""

    file: str
    advice: str


@dataclass
class SecretsReport:
    """The secrets that the client's file spells out."""

    asked: bool
    """Whether --secrets was given."""
    found: list[PlannedSecret]
    kept_in: str | None = None
    """`keychain`, or the path of the private file."""
    removed_backups: list[str] = field(default_factory=list)
    edited_configs: list[str] = field(default_factory=list)
    still_in: list[OtherCopy] = field(default_factory=list)
    command: str = ""
    """The one that moves them."""


def secrets_report(plan: Plan, recording: Recording, text: str) -> SecretsReport:
    """`text` is what the client's file will have."""
    report = SecretsReport(plan.wishes.secrets, list(map(_planned, plan.moving.moves)))
    if not plan.wishes.secrets:
        return report
    if plan.moving.values:
        files = dict.fromkeys(str(store_in(secret.data_dir).path) for secret in plan.moving.values)
        report.kept_in = "keychain" if plan.moving.keychain else " and ".join(files)
    report.removed_backups = [str(path) for path, copy in recording.copies.items() if copy.after is None]
    report.edited_configs = [str(path) for path, copy in recording.copies.items() if copy.after is not None]
    report.still_in = list(_other_copies(plan, recording, text))
    return report


def note_place(plan: Plan, report: SecretsReport) -> None:
    """Afterwards: a keychain that was found may have turned out to have no place for a secret."""
    for secret in plan.moving.values:
        store = store_in(secret.data_dir)
        with refusing("The secrets are moved."):
            stored = store.listed().get(secret.name)
        if stored and not stored.keychain and report.kept_in == "keychain":
            report.kept_in = str(store.path)


def _planned(move: Move) -> PlannedSecret:
    project = str(move.server.project) if move.server.project else None
    return PlannedSecret(move.server.name, project, move.spot.label, move.secret and move.secret.name, move.reason)


def _other_copies(plan: Plan, recording: Recording, text: str) -> Iterator[OtherCopy]:
    search, syntax = copies.Search(recording.moved_values.values()), plan.client.dialect.syntax
    if search.finds_in_text(text, syntax):
        yield OtherCopy(str(plan.path), "A comment, a setting or an entry that stays has the same value.")
    seen = {plan.path.resolve(), *(path.resolve() for path in recording.copies if path not in plan.configs)}
    for config in plan.configs:
        if _config_keeps(recording, config, search):
            yield OtherCopy(str(config), "Write ${secret:NAME} there.")
    others = {path.resolve(): client for client, path in usual_files()}
    with suppress(ConfigError):
        others |= {it.file: CLIENTS[it.client] for it in AdoptionRecords.usual().all() if it.client in CLIENTS}
    for path, client in others.items():
        if path not in seen and search.finds_in(path, client.dialect.syntax):
            command = shlex.join(["ariel", "adopt", client.name, "--file", str(path), "--secrets"])
            yield OtherCopy(str(path), f"Run `{command}`.")
    seen.update(others)
    backups = [backup for file in (plan.path, *plan.configs) for backup in backups_of(file)]
    for path in (*copies.clients_backups(plan.client, plan.path), *backups):
        if path.resolve() not in seen and search.finds_in(path, syntax):
            seen.add(path.resolve())
            yield OtherCopy(str(path), "It is a copy that Ariel did not make. Delete it, or change the secret.")


def _config_keeps(recording: Recording, config: Path, search: copies.Search) -> bool:
    copy = recording.copies.get(config)
    if copy and copy.after:
        return search.finds_in_text(decode(copy.after).text, "toml")
    return search.finds_in(config, "toml")
