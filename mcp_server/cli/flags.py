"""The flags that every command shares."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from mcp_server.cli.completers import meta_values, selection_items
from mcp_server.config import Config, load_config

Switch = Annotated[bool, Parameter(negative="", show_default=False)]
AsJson = Annotated[Switch, Parameter(name="--json", help="Print JSON, and nothing else, on stdout.")]
_Selection = Annotated[str | None, Parameter(allow_leading_hyphen=True, completer=selection_items)]


@Parameter(name="*", group="Settings", negative="")
@dataclass(frozen=True, kw_only=True)
class Flags:
    expose: _Selection = None
    """A fixed surface: tiers, presets, slot:NAME, tool:GLOB, all, -ITEM."""
    profile: _Selection = None
    """A starting surface, plus tools that find and load the rest."""
    meta: Annotated[str | None, Parameter(completer=meta_values)] = None
    """Alone or with 1, one dispatcher per tier; with `split`, a reading and a writing one."""
    detail: str | None = None
    """How a dispatcher shows its members: `signatures` (the default) or `names`."""
    result_tokens: str | None = None
    """Hold a larger result behind a handle; 5000 is advised, and 0 is off."""
    scripts: str | None = None
    """`read` or `write`: list a tool that runs many calls as one script."""
    read_only: bool | None = None
    """Only reading tools and reading actions."""
    user_id: str | None = None
    """Bind every call to this owner."""
    no_memory: bool | None = None
    """Leave the built-in tools out."""
    data_dir: str | None = None
    """Folder of the store, caches, backups, exports and audit log."""
    config: str | None = None
    """Ariel's TOML file, or a client's own MCP config."""

    def load(self, **more: Any) -> Config:
        """The config under these flags and any `more`, which are by setting name."""
        given = asdict(self)
        no_memory = given.pop("no_memory")
        return load_config({**given, "memory": None if no_memory is None else not no_memory, **more})

    def typed(self) -> list[str]:
        """These flags as words of a command line."""
        given = {f"--{name.replace('_', '-')}": value for name, value in asdict(self).items()}
        return [
            flag if value is True else f"{flag}={value}" for flag, value in given.items() if value not in (None, False)
        ]
