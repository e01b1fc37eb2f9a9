"""The project's own files: generated ones are fresh, and the manual's links lead somewhere."""

import re
from concurrent.futures import ProcessPoolExecutor
from difflib import unified_diff
from multiprocessing import get_context

import pytest

from scripts.references import ROOT, generated

DOCS = sorted((ROOT / "docs").rglob("*.md"))
INDEX = ROOT / "docs" / "" / "README.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def test_generated_files_and_schema_snapshots_are_fresh():
    # A command that has run in this process may have left its summary in place of another's help.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        files = fresh.submit(generated).result()
    for path, content in files.items():
        stored = (ROOT / path).read_text(encoding="utf-8")
        stale = "\n".join(unified_diff(stored.splitlines(), content.splitlines(), path, lineterm="", n=0))
        assert not stale, f"run scripts/docs, and check that the change breaks no client\n{stale}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def unlisted(pages, listing):
    text = listing.read_text(encoding="utf-8")
    paths = [page.relative_to(listing.parent).as_posix() for page in pages if page != listing]
    return [path for path in paths if f"({path})" not in text]


def test_the_index_lists_every_page():
    assert unlisted(DOCS, INDEX) == []


def test_the_readme_lists_every_guide_and_the_index():
    guides = [page for page in DOCS if page.parent.name == "guides"]
    assert unlisted([*guides, INDEX], ROOT / "README.md") == []


def test_the_architecture_page_names_only_files_that_exist():
    page = (ROOT / "docs" / "internals" / "architecture.md").read_text(encoding="utf-8")
    folders = ("mcp_server", "slots", "tiers", "tests", "scripts")
    paths = [f"/{path.relative_to(ROOT).as_posix()}" for folder in folders for path in (ROOT / folder).rglob("*")]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", page)
    assert [name for name in named if not any(path.endswith(f"/{name.rstrip('/')}") for path in paths)] == []
