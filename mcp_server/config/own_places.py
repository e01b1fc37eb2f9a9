"""Where Ariel keeps its own files, which no sandbox may show. A relay asks too, so this stays light."""

from pathlib import Path

from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.sandbox.rules import Rules


def hiding_own_places(rules: Rules, settings: LightSettings, *data_dirs: Path) -> Rules:
    """The usual places count too, since another client's Ariel may use them, with or without XDG's variables."""
    environment = settings.environment
    folders = [*data_dirs, settings.data_dir]
    for usual in (environment, Environment({"HOME": str(environment.home)}, environment.cwd)):
        folders += [usual.default_data_dir, usual.default_config_path.parent]
    if settings.config.parent.name == ".ariel":
        folders.append(settings.config.parent)
    return rules.for_account(environment.home, environment.variables, settings.config, folders)
