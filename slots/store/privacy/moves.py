"""A move between projects shows no text that a private or hidden value has withheld."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from slots.errors import ToolError
from slots.store.model import Record, Scope
from slots.store.privacy import fingerprints
from slots.store.privacy.erasure import kept_from_showing
from slots.store.privacy.followers import borne_on_by, following
from slots.store.privacy.gists import Gists, follows_gists
from slots.store.privacy.visibility import COPY_TYPES, is_secret
from slots.store.space import Space


@contextmanager
def keeping_copies_withheld(whole: Space, moving: Sequence[Record]) -> Iterator[None]:
    """Around the move of these records. Raises ToolError if one of them would come to show."""
    secrets = _secret_values(whole, moving)
    withheld_ids = [record.id for record in moving if whole.withheld.holds_back(record)]
    yield
    for copy in whole.get_many(withheld_ids, Scope.ANY).values():
        if not whole.withheld.holds_back(copy):
            raise ToolError(
                f"{copy.type} {copy.id} repeats a private or hidden value, and would show there. "
                "Move that value along, or make it visible first. Nothing was moved."
            )
    for project in {value.project for value in secrets}:
        _keep_left_copies(whole.within(borne_on_by(project)), [value for value in secrets if value.project == project])


def _secret_values(whole: Space, records: Sequence[Record]) -> list[Record]:
    """Earlier values too, each with its own visibility."""
    judged = (replace(value, visibility=whole.withheld.secrecy_of(value)) for value in whole.history.versions(records))
    return [value for value in judged if is_secret(value.visibility)]


def _keep_left_copies(left: Space, values: Sequence[Record]) -> None:
    """As when a secret record is cleaned from the bin: its value stays marked, and similar text stays secret."""
    gists = Gists(values)
    for copy in (*left.every(*COPY_TYPES), *following(left)):
        if not is_secret(copy.visibility) or left.withheld.holds_back(copy):
            continue
        repeated = fingerprints.repeated_in(fingerprints.copied_text(copy), values)
        for value in repeated:
            # Under its record's uid, the mark would go along with the next move.
            left.withheld.keep_secret(replace(value, project=copy.project, uid=os.urandom(16).hex()), value.visibility)
        if not repeated and follows_gists(copy) and gists.resemble(copy):
            kept_from_showing(left, copy)
