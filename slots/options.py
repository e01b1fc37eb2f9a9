"""What an operator can set for the built-in tools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from slots.errors import StoreError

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
    secrets_problem: Callable[[], str | None] | None = field(default=None, compare=False, repr=False)
    """Says why some of those secrets cannot be masked now, if so."""

    @property
    def rules_path(self) -> Path:
        return self.rules_file or self.data_dir / "rules.toml"

    def without_secrets(self, value: Any) -> Any:
        return self.mask_secrets(value) if self.mask_secrets else value

    def refuse_if_unmaskable(self) -> None:
        """Raises while new text could bring a stored secret into the store. Reading and erasing go on."""
        problem = self.secrets_problem() if self.secrets_problem else None
        if problem:
            raise StoreError(f"Nothing was saved, since the text may hold a secret. {problem}")
