"""What an operator can set for the built-in tools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MIB = 1024 * 1024


@dataclass(frozen=True)
class FactSchema:
    """The fields of a typed fact. The first required one names the fact."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class Options:
    """The operator's settings as the tools need them: where the store is, the model, and the limits."""

    data_dir: Path
    database_url: str | None = field(default=None, repr=False)
    model: str | None = None
    """The embedding model's name or folder. None searches by words alone."""
    rules_file: Path | None = None
    schemas: Mapping[str, FactSchema] = field(default_factory=dict)
    max_text_bytes: int = MIB
    max_limit: int = 1000
    max_import_bytes: int = 512 * MIB
    mask_secrets: Callable[[Any], Any] | None = field(default=None, compare=False, repr=False)
    """Masks the operator's stored secrets in a JSON value. One that holds none comes back as the same object."""

    @property
    def rules_path(self) -> Path:
        return self.rules_file or self.data_dir / "rules.toml"

    def without_secrets(self, value: Any) -> Any:
        return self.mask_secrets(value) if self.mask_secrets else value
