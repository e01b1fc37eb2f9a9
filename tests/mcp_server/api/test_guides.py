"""The examples of the guides for server authors and for harnesses."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.wire import Wire

DOCS = Path(__file__).parents[3] / "docs" / "guides"
FOR_AUTHORS = (DOCS / "fastmcp.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (`ARIEL_.*) \| (.*) \|$", FOR_AUTHORS, re.MULTILINE)


def block(language, text):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def quoted(text):
    return re.findall("`(.*?)`", text)


@pytest.mark.parametrize(("variables", "listing"), ROWS)
def test_the_shop_lists_what_its_guide_says(tmp_path, monkeypatch, variables, listing):
    (tmp_path / "shop.py").write_text(block("python", FOR_AUTHORS), encoding="utf-8")
    for variable in quoted(variables):
        monkeypatch.setenv(*variable.split("="))
    monkeypatch.setenv("FASTMCP_SHOW_SERVER_BANNER", "false")
    with Wire([sys.executable, str(tmp_path / "shop.py")]) as shop:
        assert shop.names() == quoted(listing)
        if "billing" in shop.names():
            result = shop.call("billing", {"action": "refund", "args": {"order_id": 7, "cents": 500}})
            assert result["content"][0]["text"] == "Refunded 500 cents of order 7"


def test_the_guides_table_was_found():
    assert len(ROWS) == 4


def test_the_harness_in_one_process_prints_what_its_guide_says():
    section = (DOCS / "harnesses.md").read_text(encoding="utf-8").partition("## In the same process")[2]
    done = subprocess.run([sys.executable, "-c", block("python", section)], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == (block("text", section), "")
