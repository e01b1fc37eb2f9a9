"""What the full-text index holds for a record, and what it can say about a query."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from heapq import nlargest
from typing import NamedTuple

from slots.search.memories import HEADING_BONUS, READ_CHARACTERS, SearchQuery, split_label
from slots.search.ranking import idf
from slots.search.text.terms import fold, marks, terms
from slots.store.engines.backend import PREFIX, FullText
from slots.store.model import EVERYWHERE, WORK_TYPES, Record, Type, mentioned_names
from slots.store.reader import Reader

INDEX_VERSION = "2"
"""Raise it whenever a record's tokens change. A store whose index has another version rebuilds it when it opens."""
# A token's role: a term anywhere, a term of the heading, the whole heading, the kind, high importance, a [[name]].
_TERM, _HEADING, NAME, _KIND, _IMPORTANT, MENTION = "thnkim"
_HIGH_IMPORTANCE = 0.7
_ASSUMED_RECORDS = 2000
"""IDF is measured against a fixed number, because counting would cost more the larger the store is."""
_MOST_COMMON_TERMS = 6
_MANY_HEADED = 20
_HEADED_BY_KEY = (Type.FACT, Type.PROJECT, Type.PROCEDURE, Type.NOTE)


def heading_of(record: Record) -> str:
    if record.type in _HEADED_BY_KEY:
        return record.key or ""
    return record.title


def tokens_of(owner: str, record: Record) -> list[str]:
    """What the index holds for a record."""
    heading = heading_of(record)
    is_important = record.importance >= _HIGH_IMPORTANCE or record.visibility == "pinned"
    held = {
        _TERM: _terms_of(record, None),
        _HEADING: terms(" ".join((heading, split_label(record.body)[0], *record.tags))),
        NAME: [name_of(heading)] if heading else [],
        _KIND: [record.kind] if record.kind else [],
        _IMPORTANT: [""] if is_important else [],
        MENTION: sorted(map(name_of, mentioned_names(record.body))),
    }
    space = _Space.of(owner, record.layer, record.type, _suffix_of(record.project))
    return [_token(space, role, term) for role, found in held.items() for term in dict.fromkeys(found)]


def name_of(heading: str) -> str:
    return " ".join(fold(heading).split())


def name_tokens(reader: Reader, type: str, role: str, names: Iterable[str]) -> list[str]:
    """The tokens of the records that have one of these names (NAME), or mention one (MENTION)."""
    return [_token(space, role, name_of(name)) for name in names for space in _spaces_of(reader, type)]


def term_tokens(reader: Reader, types: Sequence[str], term: str) -> list[str]:
    """The tokens of the records that hold a term."""
    spaces = dict.fromkeys(space for type in types for space in _spaces_of(reader, type))
    return [_token(space, _TERM, term) for space in spaces]


class Postings:
    """The records of some layers and types that hold a query's terms: of each term, the newest `depth`."""

    def __init__(
        self, fulltext: FullText, reader: Reader, query: SearchQuery, *, types: Sequence[str], kind: str, depth: int
    ) -> None:
        self._fulltext = fulltext
        self._connection = reader.transaction.connection
        self._depth = depth
        spaces = {type: _spaces_of(reader, type) for type in types}
        self._spaces = list(dict.fromkeys(space for group in spaces.values() for space in group))
        self._of_kind = [self._tokens(_KIND, [kind])] if kind else []
        # Episodes are listed apart, so that a flood of them cannot push an old fact out.
        episodes = spaces.get(Type.EPISODE, [])
        others = [space for space in self._spaces if space not in episodes]
        parts = [(role, part) for role, part in ((_TERM, episodes), (_TERM, others), (_HEADING, self._spaces)) if part]
        groups = [[_token(space, role, term) for space in part] for term in query.terms for role, part in parts]
        lists = iter(self._matching([[group] for group in (self._tokens(NAME, [query.phrase]), *groups)]))

        self.named = next(lists)
        """Records whose key or title is the query."""
        self.holders: dict[str, set[int]] = {term: set() for term in query.terms}
        self.episodes: set[int] = set()
        self.cut_at: dict[str, int] = {}
        """For a term with more holders than were read, the id below which some are unknown."""
        self.labels: set[str] = set()
        """Terms that head many episodes, as a speaker's name does. They tell little of a text's meaning."""
        self._headed: set[int] = set()
        self._lasting: set[int] = set()
        self._important: list[int] = []
        for term in query.terms:
            for (role, part), ids in zip(parts, lists, strict=False):
                self.holders[term].update(ids)
                if role == _HEADING:
                    self._headed.update(ids)
                    if len(self.episodes.intersection(ids)) >= _MANY_HEADED:
                        self.labels.add(term)
                elif part is episodes:
                    self.episodes.update(ids)
                else:
                    self._lasting.update(ids)
                if role == _TERM and len(ids) == depth:
                    self.cut_at[term] = max(ids[-1], self.cut_at.get(term, 0))
        self.idfs = {
            term: idf(min(len(ids), _ASSUMED_RECORDS // 2), _ASSUMED_RECORDS) for term, ids in self.holders.items()
        }

    def leading(self, wanted: int) -> list[int]:
        """The best candidates by the index alone, before any record is read."""
        if self.cut_at or len(set().union(*self.holders.values())) > wanted:
            self._look_further()
        scores: dict[int, float] = {}
        for term, ids in self.holders.items():
            weight = self.idfs[term]
            shared = {record: scores[record] + weight for record in scores.keys() & ids}
            scores.update(dict.fromkeys(ids, weight))
            scores.update(shared)
        for favoured, factor in ((self._headed, 1 + HEADING_BONUS / 4), (self._important, 1.05), (self._lasting, 1.01)):
            for record in scores.keys() & favoured:
                scores[record] *= factor
        return nlargest(wanted, sorted(scores, reverse=True), key=scores.__getitem__)

    def weights(self, ids: Iterable[int]) -> dict[int, dict[str, float]]:
        """For each of these records, the idfs of the terms that it is known to hold."""
        found: dict[int, dict[str, float]] = {record: {} for record in ids}
        for term, holders in self.holders.items():
            for record in holders.intersection(found):
                found[record][term] = self.idfs[term]
        return found

    def is_headed(self, record_id: int) -> bool:
        return record_id in self._headed

    def held_by(self, record: Record) -> list[str]:
        """The query's terms that a record holds. Where the lists were cut short of it, its text decides."""
        unknown = [term for term, cut in self.cut_at.items() if record.id < cut and record.id not in self.holders[term]]
        found: set[str] = set()
        if unknown:
            found = set(unknown).intersection(_terms_of(record, READ_CHARACTERS // 10))
        return [term for term, holders in self.holders.items() if record.id in holders or term in found]

    def _look_further(self) -> None:
        """Let the engine find the older records that hold a common term together with others, and important ones."""
        common = list(self.cut_at)[:_MOST_COMMON_TERMS]
        rare = [term for term, ids in self.holders.items() if ids and term not in self.cut_at]
        important = [self._tokens(_IMPORTANT, [""]), self._tokens(_TERM, self.holders)]
        questions: list[tuple[list[str], list[list[str]]]] = [([], important)]
        if rare:
            questions += [([term], [self._tokens(_TERM, rare)]) for term in common]
        if len(common) > 1:
            questions.append((common, []))
        self._important = self._learn(questions)[0]
        if len(self.holders) == 1:
            next(iter(self.holders.values())).update(self._important)
        if len(common) > 2 and not set.intersection(*(self.holders[term] for term in common)):
            self._learn([([term for term in common if term != left_out], []) for left_out in common])

    def _learn(self, questions: Sequence[tuple[list[str], list[list[str]]]]) -> list[list[int]]:
        """Ask who holds all of some terms and a token of each further group."""
        answers = self._matching([[*(self._tokens(_TERM, [term]) for term in held), *more] for held, more in questions])
        for (held, _), ids in zip(questions, answers, strict=True):
            for term in held:
                self.holders[term].update(ids)
        return answers

    def _matching(self, queries: Sequence[Sequence[Sequence[str]]]) -> list[list[int]]:
        return self._fulltext.matching(self._connection, [[*query, *self._of_kind] for query in queries], self._depth)

    def _tokens(self, role: str, found: Iterable[str]) -> list[str]:
        return [_token(space, role, term) for term in found for space in self._spaces]


def _terms_of(record: Record, characters: int | None) -> list[str]:
    label = record.type if record.type in (Type.DECISION, Type.PROCEDURE) else ""  # as in "what decisions were made?"
    text = " ".join((heading_of(record), label, *record.tags, record.text[:characters]))
    return terms(text) + marks(text)


class _Space(NamedTuple):
    """Each has its own tokens: a search never reads another's entries, and the index holds no words."""

    name: str
    suffix: str
    """Tells the project. It follows the hash, so that one prefix finds a term in all projects."""

    @classmethod
    def of(cls, owner: str, layer: str, type: str, suffix: str) -> _Space:
        """The work types are always searched together, so they share tokens, which keeps queries short."""
        group = "work" if type in WORK_TYPES else type
        return cls(f"{owner}\0{layer}\0{group}", suffix)


def _spaces_of(reader: Reader, type: str) -> list[_Space]:
    reads = reader.extent.reads
    suffixes = [PREFIX] if reads is None else list(map(_suffix_of, reads))
    return [_Space.of(reader.transaction.owner, layer, type, suffix) for layer in reader.layers for suffix in suffixes]


def _suffix_of(project: str) -> str:
    if project == EVERYWHERE:
        return ""
    return blake2b(project.encode(), digest_size=3).hexdigest()


def _token(space: _Space, role: str, term: str) -> str:
    return blake2b(f"{space.name}\0{role}{term}".encode(errors="replace"), digest_size=7).hexdigest() + space.suffix
