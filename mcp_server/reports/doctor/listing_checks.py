"""What `dispatcher_tokens` hides from a model."""

from collections.abc import Iterator

from mcp_server.config import Config
from mcp_server.gateway.listing.dispatchers import listed_dispatchers
from mcp_server.reports.doctor.checks import Finding
from mcp_server.wording import counted
from tiers import Surface


def of_dispatchers(config: Config, surface: Surface) -> Iterator[Finding]:
    cap = config.settings.dispatcher_tokens
    if cap is None:
        return
    fix = f"Raise or remove `dispatcher_tokens` ({config.source_of('dispatcher_tokens')})."
    for dispatcher, listed in listed_dispatchers(surface, cap).items():
        hidden = {
            "optional parameters": listed.without_optional,
            "parameters": listed.without_parameters,
            "names": listed.unnamed,
        }
        for what, actions in hidden.items():
            if actions:
                detail = f"The cap of {cap:,} tokens hides the {what} of {counted(len(actions), 'member')}"
                yield Finding("limits", dispatcher.name, "note", detail, fix, tuple(actions))
