"""The table of `ariel keys list`, and the sentences of the other `keys` commands."""

from typing import Any

from mcp_server.cli.output.terminal import console, plain
from mcp_server.wording import counted

_RESTORED = {
    "added": "Added",
    "added_revoked": "Added as revoked",
    "revoked": "Revoked, as the backup has them",
    "still_revoked": "Still revoked, though the backup is from before that",
}


def print_keys(rows: list[dict[str, Any]], now: float) -> None:
    from rich.table import Column, Table

    from slots.store.keys import is_usable

    folding = (Column(heading, overflow="fold") for heading in ("User", "Project", "Label", "Role", "Surface"))
    times = ("Created", "Expires", "Last used", "Revoked")
    table = Table(Column("Id", min_width=8), *folding, *times, box=None, pad_edge=False)
    for row in rows:
        usable = is_usable(row, now)
        expires = _minute(row["expires"])
        if not usable and not row["revoked"]:
            expires = f"expired {expires}"
        role = "operator" if row["operator"] else "user"
        cells = [row["id"], row["user_id"], row["project"] or "-", row["label"], role, _surface_words(row["surface"])]
        cells += [_minute(row["created"]), expires, _minute(row["last_used"]), _minute(row["revoked"])]
        table.add_row(*map(plain, cells), style=None if usable else "dim")
    table.caption, table.caption_justify = "Times are UTC.", "left"
    console().print(table)


def edit_in_words(key: dict[str, Any]) -> str:
    name = f"Key {key['id']} of {key['user_id']}"
    if not key["changed"]:
        return f"{name} was like that already, so nothing changed."
    values = {
        "label": key["label"] or "none",
        "project": key["project"] or "the server's",
        "operator": "yes" if key["operator"] else "no",
        "surface": _surface_words(key["surface"]),
        "expires": key["expires"] or "never",
    }
    lines = [f"  {changed}: {values[changed]}" for changed in key["changed"]]
    return "\n".join([f"{name} is changed, from its next request on:", *lines])


def offboarding_in_words(done: dict[str, Any]) -> str:
    revoked = f"Revoked {counted(len(done['revoked_keys']), 'key')} of {done['user_id']}"
    if done["revoked_keys"]:
        revoked += f" ({', '.join(done['revoked_keys'])})"
    return f"{revoked}, and deleted {counted(done['logins_deleted'], 'login record')}."


def restore_in_words(done: dict[str, Any]) -> str:
    lines = [f"{words}: {', '.join(done[outcome])}" for outcome, words in _RESTORED.items() if done[outcome]]
    for key_id, names in done["kept"].items():
        lines.append(f"Kept as the store has it: {key_id}, which differs from the backup in {', '.join(names)}")
    if done["unchanged"] or not lines:
        lines.append(f"Unchanged: {counted(len(done['unchanged']), 'key')}")
    if done["added"]:
        lines.append("An added key is as it was at the backup. If it was revoked or edited since, do that again.")
    return "\n".join(lines)


def _minute(time: str | None) -> str:
    return (time or "-")[:16].replace("T", " ")


def _surface_words(narrowed: dict[str, Any] | None) -> str:
    if narrowed is None:
        return "unreadable"
    words = [name if value is True else f"{name}={value}" for name, value in narrowed.items()]
    return " ".join(words) or "the server's"
