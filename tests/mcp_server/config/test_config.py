import pytest

from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from tiers import Meta


@pytest.fixture
def default_file(tmp_path):
    path = tmp_path / "config" / "ariel" / "ariel.toml"
    path.parent.mkdir(parents=True)
    return path


def test_a_flag_beats_the_environment_which_beats_the_file(default_file, monkeypatch):
    default_file.write_text('[mcp]\nuser_id = "file"\nmeta = "split"\nread_only = true\ndata_dir = "here"')
    monkeypatch.setenv("ARIEL_USER_ID", "environment")
    monkeypatch.setenv("ARIEL_META", " Yes ")
    monkeypatch.setenv("ARIEL_READ_ONLY", "")
    config = load_config({"user_id": "flag"})
    settings = config.settings
    assert (settings.user_id, settings.meta, settings.read_only) == ("flag", Meta.ON, True)
    assert settings.data_dir == default_file.parent / "here"
    assert [config.source_of(name) for name in ("user_id", "meta", "memory")] == ["--user-id", "ARIEL_META", "default"]


def test_expose_and_profile_are_one_choice(default_file, monkeypatch):
    default_file.write_text('[mcp]\nprofile = "graph"')
    assert load_config().exposure.profile
    monkeypatch.setenv("ARIEL_EXPOSE", "agent")
    assert not load_config().exposure.profile
    assert load_config({"profile": ""}).exposure.selection == "core"
    monkeypatch.setenv("ARIEL_PROFILE", "core")
    with pytest.raises(ConfigError, match="ARIEL_EXPOSE and ARIEL_PROFILE"):
        load_config()


def test_nothing_is_read_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "ariel.toml").write_text('[mcp]\nexpose = "all"')
    (tmp_path / ".env").write_text("ARIEL_EXPOSE=all")
    monkeypatch.chdir(tmp_path)
    assert load_config().settings.expose is None


def test_a_mistyped_variable_is_named(monkeypatch):
    monkeypatch.setenv("ARIEL_EXPOSED", "agent")
    assert "Did you mean 'expose'" in load_config().warnings[0]


def test_a_bad_database_url_is_not_repeated(monkeypatch):
    monkeypatch.setenv("ARIEL_DATABASE_URL", "mysql://app:hunter2@db/main")
    with pytest.raises(ConfigError, match="ARIEL_DATABASE_URL") as caught:
        load_config()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[mcp]\nexpos = 1", "unknown key `expos`.*'expose'"),
        ("[mcp]\nmeta = 2", r"`meta` from \[mcp\].meta.*split"),
        ("[mcp\n", "line 1"),
        ("version = 2", "Upgrade Ariel"),
        ('[tiers.code]\ntool = ["a"]', "tiers.code.tool.*'tools'"),
        ('[tiers.wiki]\ntools = ["a"]', "already names"),
        ('[tiers.think]\ntools = ["a"]', "is taken"),
        ('[tiers.x]\ntools = ["slot:wikki"]', "Did you mean 'wiki'"),
        ('[presets]\nagent = "wiki"', "built-in preset"),
        ('[presets]\na = "b"\nb = "a"', "a -> b -> a"),
        ('[mcp.allowlist]\nann = ["wikki"]', "row 'ann'.*'wiki'"),
        ('[mcp]\nexpose = "all,-admn"', "Did you mean 'admin'"),
        ('[mcp]\nprofile = "Agent"', "write 'agent'"),
    ],
)
def test_a_bad_file_names_the_cause(start, toml, message):
    with pytest.raises(ConfigError, match=message):
        start(toml=toml)


def test_users_tiers_and_presets(start):
    toml = """
    [tiers.notes]
    tools = ["memory_scratch*", "slot:sessions", "memory_b*"]
    description = "Working notes"
    [presets]
    writer = "notes,-tool:memory_branch"
    """
    [dispatcher] = start(toml=toml, expose="writer", meta="1", detail="names").tools()[7:]
    assert dispatcher["description"].startswith("Working notes")
    assert dispatcher["description"].endswith("memory_session_end memory_session_list memory_scratchpad")
