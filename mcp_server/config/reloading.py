"""Which part of a changed config a running Ariel can take up."""

from dataclasses import replace

from mcp_server.config.load import Config
from mcp_server.settings import Settings

_LIVE_SETTINGS = frozenset(
    {
        *("expose", "profile", "meta", "detail", "dispatcher_tokens", "max_loaded", "read_only", "memory"),
        *("result_tokens", "scripts", "script_timeout", "script_max_calls", "script_concurrency"),
        *("pin", "idle_timeout", "max_instances", "call_timeout", "startup_timeout", "max_result_bytes", "max_tools"),
    }
)


def applicable(running: Config, saved: Config) -> tuple[Config, list[str]]:
    """The saved config with the running values of whatever needs a restart, and the names of those that differ."""
    fixed = [name for name in Settings.model_fields if name not in _LIVE_SETTINGS]
    kept = {name: old for name in fixed if (old := getattr(running.settings, name)) != getattr(saved.settings, name)}
    names = [f"`{name}`" for name in kept]
    if saved.file.schemas != running.file.schemas:
        names.append("[schemas]")
    settings = saved.settings.model_copy(update=kept)
    file = saved.file.model_copy(update={"schemas": running.file.schemas})
    return replace(saved, settings=settings, file=file), names
