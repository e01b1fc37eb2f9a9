"""The tables of `ariel catalog` and `ariel tiers`."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from mcp_server.cli.output.surface import EFFECT_STYLES, PLACEMENT_STYLES, show_overview
from mcp_server.cli.output.table import Bar, Column, ReportTable, heading, paragraph
from mcp_server.cli.output.terminal import plain
from mcp_server.reports.catalog import CatalogReport, OwnToolRow, SlotRow, ToolRow, WrappedServer, by_slot
from mcp_server.reports.tiers import PresetRow, SelectionCost, TiersReport
from mcp_server.wording import counted
from tiers import Placement

_MOST_TOOLS = 100
"""Past this many tools, the default view is the summary by slot."""
_MOST_SLOTS = 36
_MOST_TIERS = 24
_NAME_STYLES = {Placement.FLAT: "bold", Placement.HIDDEN: "dim"}

_Cost = SelectionCost | PresetRow


def show_catalog(console: Console, report: CatalogReport, *, summary: bool, filtered: bool, everything: bool) -> None:
    crowded = len(report.tools) > _MOST_TOOLS and not (summary or filtered or everything)
    if report.wrapped:
        console.print(_wrapped_table(report.wrapped, each_tool=(filtered or everything) and not summary))
        console.print()
    if report.per_owner:
        console.print(heading("per owner", "--user-id NAME shows one owner's tools", console.options))
        for name in report.per_owner:
            paragraph(console, plain(f"{name} needs an owner's own credential, so its tools are not counted."))
        console.print()
    if not report.tools and (report.wrapped or report.per_owner):
        return
    if not report.tools:
        console.print("No tool matches." if filtered else "The catalog is empty. `ariel add` adds a server.")
    elif summary:
        console.print(_slot_table(report.slots, len(report.slots)))
    elif crowded:
        console.print(_slot_table(report.slots, _MOST_SLOTS))
    else:
        console.print(_tool_table(report, filtered))
    console.print()
    show_overview(console, report)
    if crowded:
        paragraph(console, plain("See more with --slot NAME, --tier NAME, a word to find, --summary or --all.", "dim"))


def _wrapped_table(servers: list[WrappedServer], *, each_tool: bool) -> ReportTable:
    tokens = Column("Tokens", right=True)
    if not each_tool:
        table = ReportTable(Column("Server"), Column("Tools", right=True), tokens)
        table.heading("wrapped", "--slot NAME shows one's tools")
        for server in servers:
            table.row(server.name, len(server.tools), sum(tool.tokens for tool in server.tools))
        return table
    table = ReportTable(Column("Tool", widest=44), Column("Effect"), tokens, tail="Description", spills=True)
    for server in servers:
        table.heading(f"{server.name}, wrapped", counted(len(server.tools), "tool"))
        for tool in server.tools:
            description = plain(tool.description.replace("\t", " "), "dim")
            table.row(tool.name, Text(tool.effect, EFFECT_STYLES[tool.effect]), tool.tokens, tail=description)
    return table


def _tool_table(report: CatalogReport, filtered: bool) -> ReportTable:
    columns = Column("Tool", widest=44), Column("Tiers", widest=18), Column("Effect"), Column("Shown")
    table = ReportTable(*columns, Column("Tokens", right=True), tail="Description", spills=True)
    for slot, tools in by_slot(report.tools).items():
        _add_tools(table, slot, tools)
    if not filtered:
        _add_tools(table, "dispatchers", report.dispatchers)
        _add_tools(table, "Ariel's own", report.discovery)
    return table


def _add_tools(table: ReportTable, title: str, tools: Sequence[ToolRow | OwnToolRow]) -> None:
    if not tools:
        return
    tokens = sum(tool.tokens for tool in tools)
    table.heading(title, f"{counted(len(tools), 'tool')}, {counted(tokens, 'token')}")
    for tool in tools:
        faded = "dim" if tool.placement is Placement.HIDDEN else ""
        table.row(
            plain(tool.name, _NAME_STYLES.get(tool.placement, "")),
            plain(",".join(tool.tiers), faded),
            Text(tool.effect, faded or EFFECT_STYLES[tool.effect]),
            Text(tool.placement, PLACEMENT_STYLES[tool.placement]),
            Text(f"{tool.tokens:,}", "" if tool.placement is Placement.FLAT else "dim"),
            tail=plain(tool.description.replace("\t", " "), "dim"),
        )


def _slot_table(slots: list[SlotRow], most: int) -> ReportTable:
    """Past `most` slots, the costliest come first and the rest share a row."""
    shown = slots
    rest = []
    if len(slots) > most:
        ranked = sorted(slots, key=lambda slot: (slot.placements[Placement.HIDDEN] == slot.tools, -slot.tokens))
        shown, rest = ranked[: most - 1], ranked[most - 1 :]
    places = [place for place in Placement if any(slot.placements[place] for slot in slots)]
    numbers = [Column(title.capitalize(), right=True) for title in ("tools", *places, "tokens")]
    table = ReportTable(Column("Slot", widest=32), *numbers, tail="█ flat ░ others")
    largest = max(slot.tokens for slot in shown)
    for slot in shown:
        table.row(slot.name, *_sums([slot], places), tail=Bar(slot.listed_tokens / largest, slot.tokens / largest))
    if rest:
        table.row(Text(f"{len(rest):,} more slots", "italic"), *_sums(rest, places))
    table.heading("")
    table.row(Text("total", "bold"), *_sums(slots, places))
    return table


def _sums(slots: list[SlotRow], places: list[Placement]) -> list[Text | int]:
    cells = []
    for place in places:
        count = sum(slot.placements[place] for slot in slots)
        cells.append(Text(f"{count:,}" if count else "", PLACEMENT_STYLES[place]))
    return [sum(slot.tools for slot in slots), *cells, sum(slot.tokens for slot in slots)]


def show_tiers(console: Console, report: TiersReport, everything: bool) -> None:
    tiers: dict[str, _Cost] = {tier.name: tier.own_cost for tier in report.tiers if tier.own_cost.tools}
    shown = tiers
    if len(tiers) > _MOST_TIERS and not everything:
        costliest = sorted(tiers, key=lambda name: -tiers[name].flat_tokens)[:_MOST_TIERS]
        shown = {name: tiers[name] for name in costliest}
    numbers = [Column(title, right=True) for title in ("Tools", "Flat", "Collapsed")]
    table = ReportTable(Column("Name", widest=32), *numbers, tail="█ collapsed ░ flat")
    table.heading("tiers", "what each adds to the primitives")
    _add_costs(table, shown)
    table.heading("presets", "as served, primitives included")
    _add_costs(table, {preset.name: preset for preset in report.presets if not preset.problem})
    console.print(table)
    console.print()
    show_overview(console, report)
    for preset in report.presets:
        if preset.problem:
            paragraph(console, plain(f"Preset '{preset.name}' cannot be served: {preset.problem}"))
    if len(shown) < len(tiers):
        remark = f"These are the {_MOST_TIERS} costliest of {len(tiers):,} tiers. --all shows each."
        paragraph(console, plain(remark, "dim"))


def _add_costs(table: ReportTable, costs: dict[str, _Cost]) -> None:
    largest = max((max(cost.flat_tokens, cost.collapsed_tokens) for cost in costs.values()), default=1)
    for name, cost in costs.items():
        bar = Bar(cost.collapsed_tokens / largest, cost.flat_tokens / largest)
        table.row(name, cost.tools, cost.flat_tokens, cost.collapsed_tokens, tail=bar)
