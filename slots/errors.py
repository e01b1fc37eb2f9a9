"""Failures that a caller can act on. Each message says what to fix."""


class ToolError(Exception):
    """A call that cannot be done. Nothing of it is stored."""


class ArgumentError(ToolError):
    """The arguments are wrong, so the answer also shows the tool's signature."""


class LimitError(ToolError):
    """A configured limit was passed."""

    def __init__(self, what: str, limit: int, setting: str) -> None:
        super().__init__(f"{what} is over the limit of {limit:,}. Send less, or raise ARIEL_{setting.upper()}.")


class UnclearPasswordError(ToolError):
    """A text has plain words that may be a password. The message names what leads to them, and not the words."""

    def __init__(self, leads: list[str]) -> None:
        places = ", ".join(f"`{lead}`" for lead in dict.fromkeys(leads))
        super().__init__(
            f"Nothing was saved: the words after {places} may be a password, and Ariel stores none. If they are, "
            "write [masked] in their place. If not, say it so that they do not follow that, as in: "
            "Maria keeps the wifi password."
        )


class StoreError(ToolError):
    """The store cannot be opened, read or written."""
