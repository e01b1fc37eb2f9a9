"""The variables and working directory that a config is read under."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, repr=False)
class Environment:
    """This process's own by default. The background process has one for each front."""

    variables: Mapping[str, str] = field(default_factory=lambda: os.environ)
    cwd: Path = field(default_factory=Path.cwd)
