"""What `ariel log` prints. Times are local."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.highlighter import JSONHighlighter
from rich.text import Text

from mcp_server.audit_log.lines import COMMAND_ROUTE
from mcp_server.cli.output.table import Column, ReportTable, heading, paragraph
from mcp_server.cli.output.terminal import json_text, plain
from mcp_server.config import Config
from mcp_server.reports.calls import CallDetails, CallFilter, CallPage, LoggedCall, calls_report
from mcp_server.reports.calls.causes import MEANINGS

if TYPE_CHECKING:
    from mcp_server.reports.calls.replay import ReplayPlan, ReplayReport

_LABEL_WIDTH = 11
_NARROW = 80
_QUESTION_CHARACTERS = 2000
_DIFF_STYLES = {"+": "green", "-": "red"}


def show_calls(console: Console, page: CallPage, wanted: CallFilter, config: Config) -> None:
    _note_if_off(console, config)
    if not page.calls:
        paragraph(console, _why_empty(wanted, config))
        return
    columns = [Column("Tool", widest=26), Column("Time"), Column("Id")]
    is_narrow = console.width < _NARROW
    if not is_narrow:
        columns += [Column("ms", right=True), Column("Tokens", right=True)]
    table = ReportTable(*columns, tail="Outcome", spills=is_narrow)
    day = None
    for call in page.calls:
        moment = datetime.fromtimestamp(call.time)
        if moment.date() != day:
            day = moment.date()
            table.heading(f"{day:%a %Y-%m-%d}")
        cells = _one_line(_name(call)), f"{moment:%H:%M:%S}", _one_line(call.id or "-", "cyan")
        numbers = () if is_narrow else (_duration(call), call.tokens_sent)
        table.row(*cells, *numbers, tail=_remarks(call))
    console.print(table)
    notes = []
    if any(call.id for call in page.calls):
        notes.append("`ariel log show ID` gives one call.")
    if page.older:
        notes.append("There are older calls: --limit shows more.")
    if notes:
        console.print()
        paragraph(console, plain(" ".join(notes), "dim"))


def show_following(console: Console, page: CallPage, config: Config) -> None:
    _note_if_off(console, config)
    if not page.calls:
        paragraph(console, plain(f"Waiting for calls in {config.settings.data_dir}. Ctrl-C ends it.", "dim"))


def call_line(call: LoggedCall) -> Text:
    """One call by itself, for a list that has no end."""
    name = _one_line(_name(call))
    name.pad_right(max(28 - name.cell_len, 0))
    moment = f"{datetime.fromtimestamp(call.time):%H:%M:%S}"
    cost = f"{_duration(call):>7} ms {call.tokens_sent:>7,} tokens"
    parts = Text(moment), _one_line(f"{call.id or '-':12}", "cyan"), name, Text(cost)
    return Text("  ").join([*parts, _remarks(call)])


def show_call(console: Console, details: CallDetails) -> None:
    call = details.call
    console.print(heading(" ".join(_name(call).split()), call.id or "", console.options))
    outcome = _outcome(call)
    if call.cause in MEANINGS:
        outcome.append(f": {MEANINGS[call.cause]}", "not bold default")
    paragraph(console, outcome, plain("Outcome", "bold"), _LABEL_WIDTH)
    for label, value in _facts(call).items():
        if value:
            paragraph(console, _one_line(value), plain(label, "bold"), _LABEL_WIDTH)
    if details.not_recorded:
        console.print()
        paragraph(console, plain(details.not_recorded, "dim"))
        return
    _show_part(console, details, "sent", "arguments", _highlighted(details.sent))
    if details.repaired is not None:
        _show_part(console, details, "repaired", "as repaired", _highlighted(details.repaired))
    if details.error is not None:
        _show_part(console, details, "error", "error", plain("\n".join(details.answer_lines())))
    elif details.result is not None:
        _show_part(console, details, "result", "result", plain("\n".join(details.answer_lines()) or "(empty)"))


def what_would_run(plan: "ReplayPlan") -> str:
    arguments = json.dumps(plan.original.sent, ensure_ascii=False, indent=2)
    if len(arguments) > _QUESTION_CHARACTERS:
        arguments = f"{arguments[:_QUESTION_CHARACTERS]} ... (`ariel log show {plan.original.call.id}` has the rest)"
    reason = "can write" if plan.can_write else "needs confirmation"
    return f"{plan.original.call.tool} {reason}. It would run {plan.where}, with:\n{arguments}"


def show_replay(console: Console, report: "ReplayReport") -> None:
    console.print(heading(" ".join(_name(report.original.call).split()), "replayed", console.options))
    for label, call in (("Then", report.original.call), ("Now", report.replay.call)):
        figures = f"{_when(call)}  {_duration(call)} ms  "
        line = Text.assemble(_one_line(call.id or "", "cyan"), "  ", figures, _outcome(call))
        paragraph(console, line, plain(label, "bold"), 6)
    console.print()
    for changed in report.difference:
        console.print(plain(changed, _DIFF_STYLES.get(changed[:1], "")), soft_wrap=True)
    if report.same:
        paragraph(console, "The answer is the same.")
    elif not report.difference:
        paragraph(console, "The text is the same, and the outcome differs.")
    if report.partial:
        paragraph(console, plain("Parts that the record cut or masked were not compared.", "dim"))


def _note_if_off(console: Console, config: Config) -> None:
    if not config.settings.audit:
        paragraph(console, f"The audit log is off ({config.source_of('audit')}), so new calls are not listed.")


def _why_empty(wanted: CallFilter, config: Config) -> str:
    if wanted and calls_report(config, limit=1).calls:
        return "No call fits these filters. `ariel log` lists the latest, and `ariel usage` names every tool."
    advice = "Each call through `ariel serve` or `ariel wrap` is listed here, and `ariel adopt` sets those up."
    return f"No calls are on record in {config.settings.data_dir}. {advice}"


def _facts(call: LoggedCall) -> dict[str, str | None]:
    tokens = f"{call.tokens_sent:,} sent"
    if call.tokens_produced != call.tokens_sent:
        tokens += f", of {call.tokens_produced:,} produced"
    through = call.route if call.route not in ("flat", COMMAND_ROUTE) else None
    return {
        "Ended": f"{_when(call)}, after {_duration(call)} ms",
        "Server": f"{call.server}, wrapped" if call.wrapped else call.server,
        "Through": through,
        "Script": call.script,
        "Replay of": call.replay_of,
        "Owner": call.owner,
        "Actor": call.actor,
        "Key": call.key,
        "Client": call.client,
        "Project": call.project,
        "Repaired": ", ".join(call.repaired),
        "Tokens": tokens if call.route != COMMAND_ROUTE else None,
    }


def _show_part(console: Console, details: CallDetails, part: str, title: str, text: Text) -> None:
    remarks = []
    if part in details.masked:
        remarks.append("secrets are masked")
    if part in details.cut:
        remarks.append("cut: the record has only this much")
    console.print()
    console.print(heading(title, "; ".join(remarks), console.options))
    console.print(text, soft_wrap=True)


def _remarks(call: LoggedCall) -> Text:
    notes = []
    if call.replay_of:
        notes.append("replay")
    if call.script:
        notes.append("in a script")
    if call.repaired:
        notes.append(f"repaired {', '.join(call.repaired)}")
    if call.owner != "default":
        by = f" by {call.actor}" if call.actor not in (None, call.owner) else ""
        notes.append(f"for {call.owner}{by}")
    if not notes:
        return _outcome(call)
    return Text.assemble(_outcome(call), _one_line(f"  {', '.join(notes)}", "dim"))


def _outcome(call: LoggedCall) -> Text:
    if call.failed:
        return Text.assemble(_one_line(call.cause or call.outcome, "red"))
    return Text.assemble(_one_line(call.outcome, "green" if call.outcome == "ok" else "yellow"))


def _name(call: LoggedCall) -> str:
    if call.route == COMMAND_ROUTE:
        return f"ariel {call.tool}"
    return f"{call.server}: {call.tool}" if call.wrapped else call.tool


def _when(call: LoggedCall) -> str:
    return f"{datetime.fromtimestamp(call.time):%Y-%m-%d %H:%M:%S}"


def _duration(call: LoggedCall) -> str:
    return f"{call.duration_ms:,.1f}"


def _one_line(text: str, style: str = "") -> Text:
    return plain(text.replace("\n", "\\n").replace("\t", " "), style)


def _highlighted(value: Any) -> Text:
    return JSONHighlighter()(json_text(value, indent=2))
