"""Finding the records that a hook saved, and that a change to a secret value concerns, without reading them all."""

from collections import defaultdict
from collections.abc import Iterable

from slots.search.text.terms import stem, words
from slots.store.access import Access
from slots.store.engines.backend import FullText
from slots.store.index.postings import term_tokens
from slots.store.model import ALL_PROJECTS, AUTOMATIC_SOURCES, EVERYWHERE, Extent, Record, Scope
from slots.store.privacy import fingerprints, gists
from slots.store.privacy.visibility import AUTOMATIC_TYPES, FOLLOWING
from slots.store.reader import Reader
from slots.store.tables import in_chunks

_MOST_TERMS = 8
_MOST_LOOK_UPS = 2000
_ALL = 10**9


class Followers:
    """Notes a transaction's changes to secret values, and then names the followers to judge anew."""

    def __init__(self, transaction: Access, fulltext: FullText) -> None:
        self._transaction = transaction
        self._fulltext = fulltext
        self._made_secret: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        """By project, the sets of terms to search for."""
        self._shown_in: set[str] = set()

    def withhold(self, values: Iterable[Record]) -> None:
        """These values are secret now."""
        for value in values:
            context = fingerprints.context_of(value)
            if context is None:
                continue
            text = f"{value.body} {value.key}" if context else value.body
            longest = sorted(dict.fromkeys(map(stem, words(text))), key=len, reverse=True)
            self._made_secret[value.project].add(tuple(longest[:_MOST_TERMS]))
            self._made_secret[value.project].update(gists.searches_for(value))

    def show_in(self, project: str) -> None:
        """A value of this project is no longer secret."""
        self._shown_in.add(project)

    def judge_all(self) -> None:
        self._made_secret[EVERYWHERE].add(())

    def concerned(self) -> dict[int, Record]:
        """Those that may repeat what was noted since the last call."""
        found = []
        for project in self._shown_in:
            found += following(Reader(self._transaction, None, borne_on_by(project)))
        for project, values in self._made_secret.items():
            reader = Reader(self._transaction, None, borne_on_by(project))
            if all(values) and len(values) <= _MOST_LOOK_UPS:
                found += self._holding(reader, values)
            else:
                found += automatic(reader)
        self._shown_in.clear()
        self._made_secret.clear()
        return {record.id: record for record in found}

    def _holding(self, reader: Reader, values: Iterable[tuple[str, ...]]) -> list[Record]:
        """The index has all that is shown. A binned record is judged when it comes back."""
        ids: set[int] = set()
        for terms in values:
            query = [term_tokens(reader, AUTOMATIC_TYPES, term) for term in terms]
            ids.update(*self._fulltext.matching(self._transaction.connection, [query], _ALL))
        found = []
        for chunk in in_chunks(list(ids)):
            found += reader.find(None, scope=Scope.ANY, order=None, ids=chunk, sources=AUTOMATIC_SOURCES)
        return found


def borne_on_by(project: str) -> Extent:
    """The projects whose records follow the values of this one."""
    if project == EVERYWHERE:
        return ALL_PROJECTS
    return Extent(project, (project, EVERYWHERE))


def automatic(reader: Reader) -> list[Record]:
    """All the facts, episodes and summaries that hooks saved."""
    found = []
    for type in AUTOMATIC_TYPES:
        found += reader.find(type, scope=Scope.ANY, order=None, sources=AUTOMATIC_SOURCES)
    return found


def following(reader: Reader) -> list[Record]:
    """Those that are withheld now because they repeat a secret value."""
    found = []
    for type in AUTOMATIC_TYPES:
        for visibility in FOLLOWING.values():
            found += reader.find(type, scope=Scope.EXCEPTIONAL, order=None, visibility=visibility)
    return found
