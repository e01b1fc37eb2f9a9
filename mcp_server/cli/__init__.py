"""The `ariel` command. A hook, a relay or a front starts here, before the command line's libraries are imported."""

import sys

TYPE_CHECKING = False  # importing `typing` would slow a hook
if TYPE_CHECKING:
    from mcp_server.wrap.peers import Peer
    from mcp_server.wrap.target import Target


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not _asks_for_help(sys.argv[2:]):
        from mcp_server.hooks.command import run as run_hook
        from mcp_server.sharing.hook import ask

        run_hook(sys.argv[2:], ask)
    if sys.argv[1:2] == ["wrap"] and not _asks_for_help(sys.argv[2:]):
        from mcp_server.wrap.command import run as run_wrap

        run_wrap(sys.argv[2:], _join_background)
    if sys.argv[1:2] == ["serve"]:
        from mcp_server import hangups

        hangups.hold()  # before the slow imports

        from mcp_server.sharing.front import serve_if_shared
        from mcp_server.sharing.front_settings import front_flags

        flags = front_flags(sys.argv[2:])
        if flags is not None:
            serve_if_shared(flags)

    from mcp_server.cli.app import run

    run()


def _asks_for_help(words: list[str]) -> bool:
    own = words[: words.index("--")] if "--" in words else words
    return "-h" in own or "--help" in own


def _join_background(target: "Target") -> "Peer | None":
    from mcp_server.sharing.wrapped import join_background

    return join_background(target)
