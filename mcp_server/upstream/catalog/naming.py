"""Names for servers, their tools and their prompts: safe for every client, distinct, and the same on every start."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Set

from tiers.catalog import READ_SUFFIX, TAKEN_SUFFIX

_LONGEST_NAME, _LONGEST_TIER = 64, 40


def safe_tier(name: str) -> str:
    safe = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_-")
    if not safe:
        return _marked("server", name, _LONGEST_TIER)
    return safe if len(safe) <= _LONGEST_TIER else _marked(safe, name, _LONGEST_TIER)


def free_tier(wanted: str, built_in: Set[str], servers: Set[str]) -> str:
    """The name itself if it is free, with its reading dispatcher's; else `NAME_server`, or `NAME_2` and so on."""

    def taken(name: str, names: Set[str]) -> bool:
        return name in names or name + READ_SUFFIX in names or name.removesuffix(READ_SUFFIX) in names

    base = name = wanted + TAKEN_SUFFIX if taken(wanted, built_in) else wanted
    number = 1
    while taken(name, built_in) or taken(name, servers):
        number += 1
        name = f"{base}_{number}"
    return name


def safe_prefix(prefix: str) -> str:
    safe = _safe(prefix)[:_LONGEST_TIER]
    return safe if not safe or safe.endswith(("_", "-")) else f"{safe}_"


def public_names(originals: Iterable[str], prefix: str) -> dict[str, str]:
    """The public name of each of one server's names. Where two would meet, one that needed no change keeps it."""
    wanted = {name: _prefixed(_safe(name), prefix) for name in originals}
    uses = Counter(wanted.values())
    names = {}
    for original, name in wanted.items():
        intact = original == name or (prefix + original == name and name not in wanted)
        fits = len(name) <= _LONGEST_NAME and (uses[name] == 1 or intact)
        names[original] = name if fits else _marked(name, original, _LONGEST_NAME)
    return names


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)


def _prefixed(name: str, prefix: str) -> str:
    has_it = prefix and name.lower().replace("-", "_").startswith(prefix.lower().replace("-", "_"))
    return prefix + (name[len(prefix) :] if has_it else name)


def _marked(name: str, original: str, longest: int) -> str:
    mark = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:6]
    return f"{name[: longest - len(mark) - 1].rstrip('_')}_{mark}"
