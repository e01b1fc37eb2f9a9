"""Everyday wording finds tools whose descriptions use a term of art."""

import pytest

from slots.options import Options
from slots.search.tools.index import ToolIndex
from tiers import Card, Effect

TOOLS = {
    "git_commit": "Records changes to the repository",
    "git_log": "Shows the commit logs",
    "git_diff": "Shows differences between branches or commits",
    "browser_navigate": "Navigate to a URL",
    "browser_handle_dialog": "Handle a dialog",
    "convert_time": "Convert time between timezones",
    "read_file": "Read the contents of a file",
}


@pytest.mark.parametrize(
    ("request_text", "tool"),
    [
        ("show recent git commits", "git_log"),
        ("open a web page", "browser_navigate"),
        ("dismiss the popup", "browser_handle_dialog"),
        ("example.com", "browser_navigate"),
        ("3pm London in Tokyo", "convert_time"),
        ("what is in notes.md", "read_file"),
    ],
)
def test_it_comes_first(tmp_path, request_text, tool):
    cards = [Card(name, text, {}, "test", ("test",), Effect.READ) for name, text in TOOLS.items()]
    index = ToolIndex(cards, Options(data_dir=tmp_path, model=None))
    assert index.search(request_text, 1, TOOLS).names == [tool]
