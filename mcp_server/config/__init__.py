"""ariel.toml, server entries, variables, and the reading of clients' files."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would slow the front's start
if TYPE_CHECKING:
    from mcp_server.config.load import Config, load_config

__all__ = ["Config", "load_config"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`load` brings in pydantic, which the front must do without."""
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("mcp_server.config.load"), name)
