"""What each cause of a failure means, for a person."""

from mcp_server.audit_log import Cause

MEANINGS: dict[str | None, str] = {
    Cause.UNKNOWN_TOOL: "no tool has the name that was called",
    Cause.DENIED: "the caller may not use this tool, or not in this way",
    Cause.NOT_LOADED: "the tool's family had not been loaded",
    Cause.ARGUMENTS: "the arguments did not fit the tool",
    Cause.UNCONFIRMED: "the person did not say yes, or could not be asked",
    Cause.LIMIT: "a limit on size or rate was passed",
    Cause.TIMEOUT: "the server did not answer in time",
    Cause.UNAVAILABLE: "the server was down, was lost, or gave no usable answer",
    Cause.SERVER_ERROR: "the server answered with a JSON-RPC error",
    Cause.TOOL_ERROR: "the tool ran, and reported a failure",
    Cause.STORE: "the memory store could not be used",
    Cause.INTERNAL: "a fault in Ariel, which its stderr describes",
}
