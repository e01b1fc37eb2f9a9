"""Failures that a caller can act on. Each message says what to fix."""


class ToolError(Exception):
    """A call that cannot be done. Nothing of it is stored."""


class ArgumentError(ToolError):
    """The arguments are wrong, so the answer also shows the tool's signature."""


class LimitError(ToolError):
    """A configured limit was passed."""

    def __init__(self, what: str, limit: int, setting: str) -> None:
        super().__init__(f"{what} is over the limit of {limit:,}. Send less, or raise ARIEL_{setting.upper()}.")


class StoreError(ToolError):
    """The store cannot be opened, read or written."""
