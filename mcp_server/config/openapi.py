"""What an `openapi` entry starts: a child of Ariel's own, which is told of the API in one variable."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from mcp_server.config.watch import stamp_of
from mcp_server.installation import package_variables

ARGUMENTS = ("-P", "-m", "mcp_server.openapi")
"""For this interpreter. `-P` keeps the working directory's files from being imported."""
WARNINGS = "ariel/warnings"
"""The experimental capability in which the child says what it could not serve."""
_VARIABLE = "MCP_GATEWAY_OPENAPI"


def is_url(document: str) -> bool:
    return document.lower().startswith(("http://", "https://"))


@dataclass(frozen=True, repr=False)
class Api:
    """An HTTP API. It holds secrets, so it never travels in a command line."""

    document: str
    """A URL, or an absolute path."""
    url: str
    headers: dict[str, str]
    path_slashes: bool

    def variables(self) -> dict[str, str]:
        """The child's. They hold the file's stamp, so a changed document is another launch, with its own catalog."""
        stamp = None if is_url(self.document) else stamp_of(Path(self.document))
        return {_VARIABLE: json.dumps({"api": asdict(self), "stamp": stamp})} | package_variables()

    @classmethod
    def from_environment(cls) -> Self:
        return cls(**json.loads(os.environ[_VARIABLE])["api"])
