"""The mask that stands for a stored secret, and the answer to a call that holds one."""

MARK_START = "[ariel-secret "
"""With a colon, a name would look like a password, and be masked in turn."""
_MARK_END = " masked, do not write back]"
"""A client's own tools write files too, and Ariel cannot refuse those calls."""
MARK_PATTERN = r"\[ariel-secret [\w.%@/-]{1,200} masked, do not write back\]"


def mark_for(name: str) -> str:
    return f"{MARK_START}{name}{_MARK_END}"


def refusal(name: str) -> str:
    return (
        f"Nothing was run: the call holds {mark_for(name)}, which is a mask. Ariel shows it in place of a value that "
        "the person has stored, and the real text still has that value. Sending the mask would write it over the "
        "value. Edit around it, changing only the parts that hold no mask. If the value itself is needed, ask the "
        "person to do this step."
    )
