"""One call in full: its audit line, and what the record has of it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from mcp_server.audit_log import CallRecord, Withheld
from mcp_server.audit_log.lines import CALL_ID
from mcp_server.audit_log.record import Record
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.masking.known import SERVER_ERROR
from mcp_server.masking.watch import watch_of
from mcp_server.messages import Json, block_text
from mcp_server.reports.calls.blocks import Blocks
from mcp_server.reports.calls.indexes import indexed
from mcp_server.reports.calls.listing import LoggedCall
from mcp_server.reports.calls.selection import log_files, newest_first
from slots.common.credentials import MASK
from slots.errors import ToolError

_WHY_WITHHELD: dict[str | None, str] = {
    Withheld.MEMORY: "It may hold a memory's text, which is never recorded, so that what is erased is gone.",
    Withheld.OWN_TOOL: "Ariel answered it itself. Only calls that reach a server's tool are recorded.",
    Withheld.NO_TOOL: "It reached no known tool. Only calls that reach a server's tool are recorded.",
    Withheld.LOST: "It could not be written to the record. The server's log has the cause.",
    Withheld.SECRETS_UNREADABLE: (
        "A stored secret could not be read at the time, as when the keychain is locked, so it could not have been "
        "masked. Its arguments and result were not kept. `ariel doctor` checks each secret."
    ),
}
_GONE = (
    "Its arguments and result have left the record: they expired, made room for newer ones, or were cleared, "
    "by `ariel log clear` or by an erasure of memories."
)
_HOW_TO_RECORD = "Arguments and results were not recorded. For later calls, set ARIEL_RECORD=1 or give `{}` --record."


@dataclass(frozen=True)
class CallDetails:
    """A call, with its arguments and result if they are on record."""

    call: LoggedCall
    not_recorded: str | None = None
    """Why the record has nothing of it, in sentences."""
    sent: Any = None
    """The tool's arguments as they came. For a dispatched call, its `args`."""
    repaired: Json | None = None
    """None unless they were repaired."""
    result: Json | None = None
    """The tool's own MCP result, before any preview or note."""
    error: Json | None = None
    """The JSON-RPC error, in place of a result."""
    cut: list[str] = field(default_factory=list)
    """Those of the four parts above that are not whole."""
    masked: list[str] = field(default_factory=list)
    """Those in which a secret was masked."""
    folder: str | None = None
    """The client's working directory."""
    source: str | None = None
    """What defined the server: its config file, or for a wrapped one a checksum of its command line."""

    def answer_lines(self) -> list[str]:
        """The result or the error, to read or compare. JSON is laid out, and shown once if the result has it twice."""
        if self.error is not None:
            return _laid_out(self.error).split("\n")
        result = self.result if isinstance(self.result, dict) else {"content": self.result}
        content = result.get("content") or []
        values = [_value_of(block) for block in content] if isinstance(content, list) else [content]
        structured = result.get("structuredContent")
        if structured is not None and structured not in (*values, *({"result": value} for value in values)):
            values.append(structured)
        return [line for value in values for line in _laid_out(value).split("\n")]


def call_report(config: Config, call_id: str) -> CallDetails:
    """Raises ToolError if there is no such call."""
    line = _line_of(config, call_id.strip().lower())
    call = LoggedCall.of(line)
    if not line.record:
        return CallDetails(call, _why_not_recorded(line))
    found = _on_record(config, line)
    if found is None:
        return CallDetails(call, _GONE)
    _mask_newer_secrets(config, found)
    parts = ("sent", "repaired", "result", "error", "cut", "masked", "folder", "source")
    return CallDetails(call, **{name: found[name] for name in parts if name in found})


def _mask_newer_secrets(config: Config, found: Json) -> None:
    """A value may have been stored after the call was recorded."""
    masks = watch_of(config.settings.data_dir).current()
    if masks is None:
        return
    for part in ("sent", "repaired", "result", "error"):
        shown = masks.value(found.get(part), SERVER_ERROR, MASK)
        if shown is not found.get(part):
            found[part] = shown
            found["masked"] = list(dict.fromkeys([*found.get("masked", ()), part]))


def recorded_launch(config: Config, call_id: str) -> str:
    """The digest of the launch of a call's server, or nothing. It is for comparing, so no report has it."""
    found = _on_record(config, _line_of(config, call_id)) or {}
    return str(found.get("launch", ""))


def _on_record(config: Config, line: CallRecord) -> Json | None:
    record = Record(config.settings.data_dir)
    try:
        return record.find(line.record or "", line.id or "")
    except OSError as error:
        raise ConfigError(f"The record {record.folder} cannot be read: {error.strerror}.") from None


def _value_of(block: Any) -> Any:
    """A block's text, parsed if it is JSON that would be written again as it stands."""
    text = block_text(block)
    if text is None:
        return block
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_float=_exact_float)
        if isinstance(value, dict | list):
            return value
    return text


def _exact_float(text: str) -> float:
    if repr(float(text)) != text:
        raise ValueError(text)
    return float(text)


def _laid_out(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _why_not_recorded(line: CallRecord) -> str:
    if line.withheld in _WHY_WITHHELD:
        return _WHY_WITHHELD[line.withheld]
    if line.server is None:
        return "Only calls of a server's tools can be recorded. Those of Ariel's own may hold a memory's text."
    return _HOW_TO_RECORD.format("ariel wrap" if line.wrapped else "ariel serve")


def _line_of(config: Config, call_id: str) -> CallRecord:
    if not CALL_ID.fullmatch(call_id):
        raise ToolError("A call's id has 12 letters and digits. `ariel log` lists them.")
    with log_files(config) as files:
        for file in files:
            with indexed(Blocks, file, files, config.settings.data_dir) as blocks:
                spans = chain([(blocks.end, file.size)], blocks.spans_with_id(call_id))
            for span in spans:
                for _, call in newest_first(file, span, [(call_id,)]):
                    if call.id == call_id:
                        return call
    raise ToolError(f"No call {call_id} is in the audit log of {config.settings.data_dir}. `ariel log` lists them.")
