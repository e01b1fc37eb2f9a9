import pytest

from tests.support.console import Cli


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """`cli("catalog", "--meta")`, with a home and a working folder of its own."""
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "COLUMNS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Cli(monkeypatch, capsys)
