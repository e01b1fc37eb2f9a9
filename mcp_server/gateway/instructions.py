"""The `instructions` that a client gets when it connects."""

from tiers import Surface

LONGEST = 2047


def instructions_for(surface: Surface) -> str:
    """Each exposed server's own, as far as they fit."""
    text = ""
    for tier in surface.catalog.tiers.values():
        part = f"\n\n{tier.name}: {tier.instructions.strip()}"
        if tier.instructions.strip() and surface.is_open(tier.name) and len(text + part) <= LONGEST:
            text += part
    return text.strip()
