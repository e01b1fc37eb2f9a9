"""The few settings that a front needs to find its background process. That process checks them all."""

from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.flag_table import HTTP_SETTINGS
from mcp_server.flags import CommandLine, Flags, read_switch
from mcp_server.sharing.address import Address

_FOR_HTTP = set(HTTP_SETTINGS) - {"transport"}


def front_flags(words: list[str]) -> Flags | None:
    """The flags of an `ariel serve` that may be a front. None leaves the words to the full parser, and its messages."""
    line = CommandLine(words)
    if line.problems or line.others or line.flags.keys() & _FOR_HTTP:
        return None
    return line.flags


class FrontSettings(LightSettings):
    """The settings that say which background process to join."""

    def __init__(self, flags: Flags, environment: Environment) -> None:
        super().__init__(flags, environment, ("shared", "transport", "log_level"))

    @property
    def shared(self) -> bool:
        return read_switch(self.value("shared")) is True

    @property
    def on_stdio(self) -> bool:
        return (self.value("transport") or "stdio") == "stdio"

    def address(self) -> Address:
        return Address(self.data_dir, self.config, names_config=bool(self._given("config")))
