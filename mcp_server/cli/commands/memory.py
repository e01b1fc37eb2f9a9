"""`ariel memory`: the owner's view of what is remembered."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter, validators

from mcp_server.cli import whole_projects
from mcp_server.cli.editor import edited_text
from mcp_server.cli.flags import FILES, AsJson, Switch, audited, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.memories import print_details, print_listing
from mcp_server.cli.output.table import paragraph
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, as_words
from mcp_server.reports.memory import changing, reading
from mcp_server.reports.memory.changing import Outcome
from mcp_server.reports.memory.store_access import writable
from mcp_server.reports.memory.viewpoint import Viewpoint, text_version_of
from mcp_server.wording import counted, some_of
from slots.errors import ToolError
from slots.memory.browsing import States
from slots.store.model import NO_PROJECT, Record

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

command = App(
    name="memory",
    help="""List, search, read, correct, move and forget one user's memories.

A command works on this folder's project and on what holds everywhere. --project chooses another.

Example: ariel memory search "staging database\"""",
)


@command.command(name="list")
@takes(*FILES, "user_id", "project")
@audited("memory list")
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
    viewpoint = Viewpoint(flags, layer, all_projects)
    states = States.ALL if all else States.SHOWN
    listing = reading.list_memories(viewpoint, type, states, limit)
    rows, total = listing.memories, listing.counts[states]
    withheld = listing.counts[States.WITHHELD] + listing.counts[States.FORGOTTEN]
    notes = []
    if total > len(rows):
        notes.append(f"{len(rows):,} of {total:,}; --limit shows more.")
    if not rows:
        notes.append(f"Nothing to list for {_user(viewpoint, listing.place)}")
    if withheld and not all:
        notes.append(f"Private, hidden, expired or forgotten: {withheld:,} more, which --all names.")
    notes += _other_projects(listing.place)
    _print_rows({"memories": rows, "count": len(rows), "total": total, "withheld": withheld}, notes, json)


@command.command
@takes(*FILES, "user_id", "project")
@audited("memory search")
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
    viewpoint = Viewpoint(flags, layer, all_projects)
    found = reading.search_memories(viewpoint, query, type, limit)
    notes = []
    if not found.memories:
        notes.append(f"Nothing matches for {_user(viewpoint, found.place)}")
    notes += _other_projects(found.place)
    _print_rows({"memories": found.memories, "count": len(found.memories), "method": found.method}, notes, json)


@command.command
@takes(*FILES, "user_id", "project")
@audited("memory show")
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
    memories = [memory.details for memory in reading.read_memories(Viewpoint(flags, layer, all_projects), names, limit)]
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
@audited("memory edit")
def edit(*names: Name, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Correct memories' texts in $EDITOR, one after the other. The old text goes to the history.

    One that holds everywhere is changed for all projects.

    Example: ariel memory edit editor
    """
    writable(flags)
    viewpoint = Viewpoint(flags, layer)
    records = [memory.record for memory in reading.read_memories(viewpoint, names, changes=0)]
    for record in records:
        if record.deleted is not None:
            raise ToolError(f"{changing.called(record)} is forgotten. To bring it back: {_undo_line(record.id, flags)}")
    _print_outcomes((_edit(viewpoint, record) for record in records), names, json)


def _edit(viewpoint: Viewpoint, record: Record) -> Outcome:
    with edited_text(record.body) as text:
        outcome = changing.edit(viewpoint, record, text, text_version_of(record))
    if outcome.result["status"] == "unchanged":
        return outcome
    return _with_undo(outcome, viewpoint.flags)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
@audited("memory forget")
def forget(*names: Name, erase: Switch = False, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Move memories to the bin, or erase them for good. One that holds everywhere leaves all projects.

    Example: ariel memory forget 42 43

    Parameters
    ----------
    erase
        Erase them with their history and copies. This cannot be undone.
    """
    viewpoint = Viewpoint(flags, layer)
    if erase:
        outcomes = changing.erase(viewpoint, names)
    else:
        outcomes = [_with_undo(outcome, flags) for outcome in changing.forget(viewpoint, names)]
    _print_outcomes(outcomes, names, json)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
@audited("memory undo")
def undo(*names: Name, layer: Layer = None, json: AsJson = False, flags: Flags) -> None:
    """Bring memories back from the bin, or reverse the last change of each.

    Example: ariel memory undo 42
    """
    _print_outcomes(changing.undo(Viewpoint(flags, layer), names), names, json)


@command.command
@takes(*FILES, "user_id", "project", "read_only")
@audited("memory move")
def move(
    *names: Name,
    to: str | None = None,
    everywhere: Switch = False,
    show_copies: Switch = False,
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
    show_copies
        Move a private, hidden or forgotten value, though what repeats it then shows.
    """
    if everywhere == (to is not None):
        raise ConfigError("Say where to move them, with either --to PROJECT or --everywhere.")
    target = NO_PROJECT.name if to is None else to
    outcome = changing.move(Viewpoint(flags, layer), names, target, show_copies=show_copies)
    terminal.print_result(outcome.result, json, outcome.sentence)


command.command(whole_projects.projects)
command.command(whole_projects.join)
command.command(whole_projects.erase_project)


def _other_projects(place: reading.Place) -> list[str]:
    """A note, if there are projects that were not read."""
    if not place.unread:
        return []
    return [f"This is for {place.described}. --all-projects adds {counted(place.unread, 'other project')}."]


def _user(viewpoint: Viewpoint, place: reading.Place) -> str:
    """The end of a sentence, which also names the store's other users."""
    others = [owner for owner in reading.owners(viewpoint) if owner != place.owner]
    if not others:
        return f"user {place.owner!r}."
    return f"user {place.owner!r}. Other users, for --user-id: {some_of(others, 20)}."


def _print_rows(result: Mapping[str, Any], notes: list[str], as_json: bool) -> None:
    if as_json:
        terminal.print_json(result)
        return
    console = terminal.console()
    if result["memories"]:
        print_listing(console, result["memories"])
    for note in notes:
        paragraph(console, terminal.plain(note, "dim"))


def _undo_line(record_id: int, flags: Flags) -> str:
    return shlex.join(["ariel", "memory", "undo", f"id:{record_id}", *as_words(flags)])


def _with_undo(outcome: Outcome, flags: Flags) -> Outcome:
    return replace(outcome, sentence=f"{outcome.sentence} To undo: {_undo_line(outcome.result['id'], flags)}")


def _print_outcomes(outcomes: Iterable[Outcome], names: Sequence[str], as_json: bool) -> None:
    if as_json:
        _print_json([outcome.result for outcome in outcomes], names)
        return
    for outcome in outcomes:
        terminal.say(outcome.sentence)


def _print_json(results: Sequence[Mapping[str, Any]], names: Sequence[str]) -> None:
    if len(names) == 1:
        terminal.print_json(results[0])
    else:
        terminal.print_json({"memories": results, "count": len(results)})
