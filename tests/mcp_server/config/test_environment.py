"""A config that is loaded for another process depends on that process's variables and folder alone."""

import platformdirs
import pytest

from mcp_server.config import load_config
from mcp_server.config.environment import Environment


@pytest.mark.parametrize("xdg", [None, "", "relative", "/absolute"])
def test_the_default_folders_are_the_platforms(xdg, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False) if xdg is None else monkeypatch.setenv(name, xdg)
    assert Environment().default_data_dir == platformdirs.user_data_path("ariel", appauthor=False)
    assert Environment().default_config_path.parent == platformdirs.user_config_path("ariel", appauthor=False)


def test_nothing_comes_from_this_process(monkeypatch, tmp_path):
    monkeypatch.setenv("ARIEL_USER_ID", "ours")
    monkeypatch.setenv("ARIEL_STRAY", "1")
    home, project = tmp_path / "their home", tmp_path / "project"
    variables = {"HOME": str(home), "ARIEL_RULES_FILE": "~/rules.toml", "ARIEL_MODEL": "./model"}
    config = load_config({}, Environment(variables, project))
    assert (config.settings.user_id, config.warnings) == (None, ())
    assert config.settings.data_dir.is_relative_to(home) and config.expected_path.is_relative_to(home)
    assert (config.settings.rules_file, config.options.model) == (home / "rules.toml", str(project / "model"))
    assert load_config({"data_dir": "data"}, config.environment).settings.data_dir == project / "data"


def test_a_reload_keeps_the_flags_and_the_environment(tmp_path):
    (tmp_path / "ariel.toml").write_text("[mcp]\nmeta = 1\n")
    config = load_config({"config": "ariel.toml", "expose": "wiki"}, Environment({"ARIEL_USER_ID": "al"}, tmp_path))
    (tmp_path / "ariel.toml").write_text('[mcp]\nmeta = "split"\n')
    settings = config.reload().settings
    assert (settings.meta, settings.expose, settings.user_id) == ("split", "wiki", "al")
