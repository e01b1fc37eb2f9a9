"""Untrusted Markdown, for a terminal."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown

from mcp_server.cli.output.terminal import visible


def markdown(text: str) -> Markdown:
    """Escape codes and HTML show as text, and a link shows its address."""
    safe = visible(text)
    rendered = Markdown(safe, hyperlinks=False)
    # rich's own parser drops HTML, and would turn `&#27;` into an escape code.
    rendered.parsed = MarkdownIt(options_update={"html": False}).enable("table").disable("entity").parse(safe)
    return rendered
