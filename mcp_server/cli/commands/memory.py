"""`ariel memory`: the owner's view of what is remembered."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter, validators

from mcp_server.cli import whole_projects
from mcp_server.cli.editor import edited_text
from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.memories import print_details, print_listing
from mcp_server.cli.output.table import paragraph
from mcp_server.cli.project_choice import described, in_project, project_named
from mcp_server.cli.store_access import opened, owner_of, writable
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, as_words
from mcp_server.wording import counted, some_of
from slots.errors import ToolError
from slots.memory import browsing, moving
from slots.memory.views import present
from slots.store.model import EVERYWHERE, NO_PROJECT, SEARCHABLE, Record, Scope, Type
from tiers import nearest

if TYPE_CHECKING:
    from slots.store.space import Space

Layer = Annotated[Literal["user", "agent"] | None, Parameter(help="Only this layer. Default: both.")]
OfType = Annotated[str | None, Parameter(help="Only this type, such as fact, episode, page, decision or session.")]
Limit = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10**9), help="How many to show at most.")]
Name = Annotated[
    str,
    Parameter(
        name="KEY_OR_ID", required=True, help="Keys, pages' titles, or ids: one or more. `id:7` is only ever an id."
    ),
]
AllProjects = Annotated[Switch, Parameter(help="Every project's memories, not only those that this one reads.")]
_Report = tuple[dict[str, Any], str]
"""What happened to one memory: as JSON, and as a sentence."""

command = App(
    name="memory",
    help="""List, search, read, correct, move and forget one user's memories.

A command works on this folder's project and on what holds everywhere. --project chooses another.

Example: ariel memory search "staging database\"""",
)


@command.command(name="list")
@takes(*FILES, "user_id", "project")
def list_(
    *,
    type: OfType = None,
    layer: Layer = None,
    limit: Limit = 50,
    all: Switch = False,
    all_projects: AllProjects = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """List memories, last changed first.

    Example: ariel memory list --type fact

    Parameters
    ----------
    all
        Also name what is private, hidden, expired or forgotten. `show` has their text.
    """
    types, config = _types(type, browsing.TYPES) or browsing.LISTED, load_config(flags)
    with _space(flags, layer, all_projects=all_projects) as space:
        rows = [browsing.row(space, record) for record in browsing.newest(space, types, limit, withheld_too=all)]
        withheld = browsing.count(space, types, Scope.WITHHELD)
        total = browsing.count(space, types, Scope.SHOWN)
        elsewhere = _other_projects(space)
    if all:
        total += withheld
    notes = []
    if total > len(rows):
        notes.append(f"{len(rows):,} of {total:,}; --limit shows more.")
    if not rows:
        notes.append(f"Nothing to list for user {owner_of(config)!r}.{_other_users(config)}")
    if withheld and not all:
        notes.append(f"Private, hidden, expired or forgotten: {withheld:,} more, which --all names.")
    _print_rows({"memories": rows, "count": len(rows), "total": total, "withheld": withheld}, notes + elsewhere, json)


@command.command
@takes(*FILES, "user_id", "project")
def search(
    *text: str,
    type: OfType = None,
    layer: Layer = None,
    limit: Limit = 10,
    all_projects: AllProjects = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Search memories as the agent does, best first.

    Example: ariel memory search staging database

    Parameters
    ----------
    text
        Keywords or a question.
    """
    query = " ".join(text).strip()
    if not query:
        raise ConfigError("Give some words to search for. See `ariel memory search --help`.")
    types, config = _types(type, SEARCHABLE) or SEARCHABLE, load_config(flags)
    with _space(flags, layer, all_projects=all_projects, with_model=True) as space:
        found = space.search(query, limit, types)
        rows = [browsing.row(space, record, query) for record in found.records]
        elsewhere = _other_projects(space)
    notes = []
    if not rows:
        notes.append(f"Nothing matches for user {owner_of(config)!r}.{_other_users(config)}")
    _print_rows({"memories": rows, "count": len(rows), "method": found.method}, notes + elsewhere, json)


@command.command
@takes(*FILES, "user_id", "project")
def show(
    *names: Name,
    layer: Layer = None,
    limit: Limit = 20,
    all_projects: AllProjects = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Show memories in full, with their links and history.

    Example: ariel memory show editor
    """
    with _space(flags, layer, all_projects=all_projects) as space:
        memories = [browsing.details(space, record, limit) for record in _find_all(space, names)]
    if json:
        _print_json(memories, names)
        return
    console = terminal.console()
    for at, memory in enumerate(memories):
        if at:
            console.print()
        print_details(console, memory)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
def edit(*names: Name, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Correct memories' texts in $EDITOR, one after the other. The old text goes to the history.

    One that holds everywhere is changed for all projects.

    Example: ariel memory edit editor
    """
    writable(flags)
    with _space(flags, layer) as space:
        records = _find_all(space, names)
    for record in records:
        if record.deleted is not None:
            raise ToolError(f"{_called(record)} is forgotten. To bring it back: {_undo_command(record, flags)}")
    _print_reports((_edit(record, flags) for record in records), names, json)


def _edit(record: Record, flags: Flags) -> _Report:
    with edited_text(record.body) as text:
        if text == record.body:
            return _report(record, "unchanged", "is unchanged.")
        with _space(flags, record.layer, writes=True) as space:
            now = space.unshadowed().get(record.type, record.id, Scope.LIVE)
            if now is None or now.body != record.body:
                raise ToolError(f"{_called(record)} was changed by someone else meanwhile, so nothing was saved.")
            browsing.rewrite(space, now, text)
    masked = space.transaction.masked > 0
    outcome = "is saved, with a credential masked" if masked else "is saved"
    sentence = f"{outcome}{_reach(space, record)}. To undo: {_undo_command(record, flags)}"
    return _report(record, "updated", sentence, masked=masked)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
def forget(*names: Name, erase: Switch = False, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Move memories to the bin, or erase them for good. One that holds everywhere leaves all projects.

    Example: ariel memory forget 42 43

    Parameters
    ----------
    erase
        Erase them with their history and copies. This cannot be undone.
    """
    writable(flags)
    if erase:
        _print_reports(_erase(names, layer, flags), names, json)
        return
    reports = []
    with _space(flags, layer, writes=True) as space:
        records = _find_all(space, names)
        parts = {part.id: part for record in records for part in browsing.with_parts(space, record, Scope.LIVE)}
        for part in parts.values():
            space.remove(part)
        for record in records:
            sentence = f"is in the bin{_reach(space, record)}.{_uncovered(space, record)}"
            reports.append(_report(record, "forgotten", f"{sentence} To undo: {_undo_command(record, flags)}"))
    _print_reports(reports, names, json)


def _erase(names: Sequence[str], layer: str | None, flags: Flags) -> Iterator[_Report]:
    with _space(flags, layer, writes=True) as space:
        chosen = {name: browsing.find_to_erase(space, name) for name in names}
        results = [browsing.erase(space, record, name) for name, record in chosen.items()]
        uncovered = [_uncovered(space, record) for record in chosen.values()]
    wiped = space.transaction.wiped
    for record, result, shown in zip(chosen.values(), results, uncovered, strict=True):
        left = result["remaining"]
        sentence = f"is erased{_reach(space, record)}.{shown} Backups and exports keep what they had."
        if result.get("deleted_copies"):
            sentence += f" Messages and automatic memories that repeated it, also erased: {result['deleted_copies']:,}."
        twins = left.get("records_with_the_same_text")
        if twins:
            sentence += f" Other memories that have the same text: {twins:,}."
        if left.get("other_projects"):
            sentence += f" Other projects that have the same text: {some_of(list(left['other_projects']), 20)}."
        for project, ids in left.get("earlier_versions", {}).items():
            sentence += f" What it replaced stays in the bin of project {project}, by id: {', '.join(map(str, ids))}."
        similar = ", ".join(str(row["id"]) for row in left.get("similar_records", ()))
        if similar:
            sentence += f" Memories that may say the same in other words, by id: {similar}."
        if not wiped:
            sentence += " Its bytes stay in the store's log until another process stops reading."
        yield _report(record, "erased", sentence, erased=wiped and result["erased"], remaining=left)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
def undo(*names: Name, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Bring memories back from the bin, or reverse the last change of each.

    Example: ariel memory undo 42
    """
    writable(flags)
    reports = []
    with _space(flags, layer, writes=True) as space:
        for found in _find_all(space, names):
            record, evicted = space.of(found).get_many([found.id], Scope.ANY)[found.id], list[str]()
            if record == found:  # or else it has come back with an earlier one, as its part
                record, evicted = browsing.undo(space, found)
            state = browsing.state_of(record, space.now)
            sentence = f"is as it was before its last change{_reach(space, record)}, and is {state}."
            if evicted:
                sentence += f" To make room, these notes went to the bin: {', '.join(evicted)}."
            reports.append(_report(record, "restored", sentence, state=state, **present(evicted=evicted)))
    _print_reports(reports, names, json)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
def move(
    *names: Name,
    to: str | None = None,
    everywhere: Switch = False,
    layer: Layer = None,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Move memories to another project, with their parts, history and what they replaced. All or nothing.

    Example: ariel memory move 42 43 --to shop

    Parameters
    ----------
    to
        A project's name, or `.` for this folder's.
    everywhere
        Make them hold in every project.
    """
    if everywhere == (to is not None):
        raise ConfigError("Say where to move them, with either --to PROJECT or --everywhere.")
    writable(flags)
    with _space(flags, layer, writes=True) as space:
        transaction = space.transaction
        target = NO_PROJECT if to is None else project_named(transaction, to, flags, writes=True)
        records = _find_all(space, names, tuple(Type))
        moved = [record.id for record in moving.move(transaction, records, target)]
        name = transaction.projects.by_id.get(target.id, target).name
    parts = [number for number in moved if all(record.id != number for record in records)]
    where = "holds everywhere" if target == NO_PROJECT else f"is in project {name}"
    lines = [f"{_called(record)} {where} {'now' if record.id in moved else 'already'}." for record in records]
    if parts:
        lines.append(f"Parts and earlier versions that moved along: {len(parts):,}.")
    result = {"status": "moved", "project": None if target == NO_PROJECT else name, "ids": moved, "parts": parts}
    terminal.print_result(result, json, "\n".join(lines))


command.command(whole_projects.projects)
command.command(whole_projects.join)
command.command(whole_projects.erase_project)


@contextmanager
def _space(
    flags: Flags, layer: str | None, *, all_projects: bool = False, writes: bool = False, with_model: bool = False
) -> Iterator["Space"]:
    if all_projects and "project" in flags:
        raise ConfigError("--project and --all-projects are both given. Keep one.")
    with in_project(flags, writes=writes, with_model=with_model) as transaction:
        if all_projects:
            yield transaction.whole().in_layer(layer)
        else:
            yield transaction.space(layer)


def _find_all(space: "Space", names: Sequence[str], types: Sequence[str] = browsing.TYPES) -> list[Record]:
    """Each once, or an error before anything is changed."""
    records = (browsing.find(space, name, types) for name in names)
    return list({record.id: record for record in records}.values())


def _other_projects(space: "Space") -> list[str]:
    """A note, if there are projects that the space does not read."""
    others = len(space.other_projects().extent.reads or ())
    if not others:
        return []
    return [f"This is for {described(space.transaction)}. --all-projects adds {counted(others, 'other project')}."]


def _reach(space: "Space", record: Record) -> str:
    return ", for all projects" if record.id and space.is_borrowed(record) else ""


def _uncovered(space: "Space", record: Record) -> str:
    hidden = browsing.hidden_by(space, record)
    if hidden is None:
        return ""
    return f" Under its key, {hidden.type} {hidden.id} still holds everywhere."


def _types(type: str | None, known: Sequence[Type]) -> tuple[str, ...]:
    if type is not None and type not in known:
        raise ConfigError(f"--type cannot be {type!r}.{nearest(type, known)} Choose one of: {', '.join(known)}.")
    return (type,) if type else ()


def _other_users(config: Config) -> str:
    with opened(config) as store:
        others = [owner for owner in store.owners() if owner != owner_of(config)]
    if not others:
        return ""
    return f" Other users, for --user-id: {some_of(others, 20)}."


def _print_rows(result: Mapping[str, Any], notes: list[str], as_json: bool) -> None:
    if as_json:
        terminal.print_json(result)
        return
    console = terminal.console()
    if result["memories"]:
        print_listing(console, result["memories"])
    for note in notes:
        paragraph(console, terminal.plain(note, "dim"))


def _called(record: Record) -> str:
    name = browsing.name_of(record)
    if not record.id:  # only snapshots or branches had it
        return f"Fact {name[:60]}"
    called = f"{record.type.capitalize()} {record.id}"
    if name:
        return f"{called} ({name[:60]})"
    return called


def _undo_command(record: Record, flags: Flags) -> str:
    return shlex.join(["ariel", "memory", "undo", f"id:{record.id}", *as_words(flags)])


def _report(record: Record, status: str, sentence: str, **more: Any) -> _Report:
    result = {"status": status, "id": record.id or None, "type": record.type, "key": record.key, **more}
    if record.id:
        result["everywhere"] = record.project == EVERYWHERE
    return result, f"{_called(record)} {sentence}"


def _print_reports(reports: Iterable[_Report], names: Sequence[str], as_json: bool) -> None:
    if as_json:
        _print_json([result for result, _ in reports], names)
        return
    for _, sentence in reports:
        terminal.say(sentence)


def _print_json(results: Sequence[Mapping[str, Any]], names: Sequence[str]) -> None:
    if len(names) == 1:
        terminal.print_json(results[0])
    else:
        terminal.print_json({"memories": results, "count": len(results)})
