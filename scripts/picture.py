"""Export the real `ariel catalog` table to docs/images/catalog.svg: `python scripts/picture.py`."""

import io
import re
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme

from mcp_server.assembly import build_gateway
from mcp_server.cli.output.catalog import show_catalog
from mcp_server.config import Config
from mcp_server.reports.catalog import catalog_report
from mcp_server.settings import Settings

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "catalog.svg"
EXPOSE, SLOTS, COLUMNS = "agent", ("core", "wiki", "admin"), 124
THEME = TerminalTheme(
    (22, 26, 34),
    (222, 226, 232),
    [
        *((22, 26, 34), (240, 113, 120), (126, 211, 133), (230, 192, 110)),
        *((105, 150, 230), (200, 146, 234), (98, 200, 220), (222, 226, 232)),
    ],
)


def render() -> str:
    """The picture. It depends on no environment variable or config file."""
    settings = Settings(expose=EXPOSE, meta="1")
    gateway = build_gateway(Config(settings, sources={"expose": "--expose", "meta": "--meta"}))
    console = Console(
        file=io.StringIO(), record=True, width=COLUMNS, color_system="truecolor", legacy_windows=False, _environ={}
    )
    show_catalog(console, catalog_report(gateway, slots=SLOTS), summary=False, filtered=True, everything=False)
    return svg_of(console, f"ariel catalog --expose {EXPOSE} --meta --slot {','.join(SLOTS)}")


def svg_of(console: Console, title: str) -> str:
    svg = console.export_svg(title=title, theme=THEME, unique_id="t", font_aspect_ratio=0.602)
    svg = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL)  # rich links a remote font
    svg = svg.replace("<text ", '<text xml:space="preserve" ')  # some viewers drop leading blanks
    return svg.replace("Fira Code, monospace", "Menlo, Consolas, 'DejaVu Sans Mono', monospace")


def main() -> None:
    PICTURE.write_text(render(), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
