"""Ariel's own notes on a result. Some clients show a model only the text, and others only the structured content."""

from mcp_server.gateway.call import Call
from mcp_server.gateway.results.budget import listed_card
from mcp_server.gateway.schema.validation import SchemaCheck
from mcp_server.messages import Json, safe_message, text_block

NOTE_KEY = "ariel_note"


def add_note(call: Call, note: str) -> None:
    """The note follows the result's text, and leads its structured content. Several notes become one."""
    result = call.result_before_notes = call.own_result()
    call.warning = "\n".join(filter(None, [call.warning, safe_message(note)]))
    call.result = result | {"content": [*result.get("content", ()), text_block(call.warning)]}
    structured = result.get("structuredContent")
    if structured is None:
        return
    if not isinstance(structured, dict) or NOTE_KEY in structured:
        structured = {"result": structured}
    noted = {NOTE_KEY: call.warning} | structured
    if _client_takes(noted, call):
        call.result["structuredContent"] = noted


def _client_takes(structured: Json, call: Call) -> bool:
    """A client refuses a result that does not fit the `outputSchema` that was listed under the name it called."""
    if call.indirect or not call.ran:
        return True
    schema = listed_card(call.tool, call.host.config).extras.get("outputSchema")
    return schema is None or SchemaCheck(schema, call.name).problems(structured) is None
