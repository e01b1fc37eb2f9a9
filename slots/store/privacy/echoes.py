"""Finding the records that only repeat erased values, and so go with them."""

from collections.abc import Iterator, Sequence

from slots.store.model import EVERYWHERE, Record, Scope, Type
from slots.store.privacy import fingerprints
from slots.store.space import Space


def with_other_projects(space: Space, values: Sequence[Record]) -> Iterator[tuple[Space, Sequence[Record]]]:
    """Where copies of these values may be. Other projects have been able to read those that held everywhere."""
    space = space.in_layer(None)
    yield space, values
    common = [value for value in values if value.project == EVERYWHERE and value.uid]
    if common:
        yield space.other_projects(), common


def echoes_of(space: Space, values: Sequence[Record]) -> list[Record]:
    """What only repeats these values: messages, notes that were promoted to them, and reflections on episodes."""
    return [echo for part, known in with_other_projects(space, values) for echo in _echoes_in(part, known)]


def _echoes_in(space: Space, values: Sequence[Record]) -> list[Record]:
    messages = all_messages(space)
    said = []
    if messages:
        said = fingerprints.repeated_in("\n".join(message.body for message in messages), values)
    texts = {value.body for value in values}
    return [
        *(message for message in messages if said and fingerprints.repeated_in(message.body, said)),
        *(note for note in space.find(Type.NOTE, scope=Scope.BINNED, order=None) if note.body in texts),
        *reflections_on(space, values),
    ]


def all_messages(space: Space) -> list[Record]:
    """Also those in a stash."""
    return [r for r in space.every(Type.MESSAGE, Type.STASHED) if r.data.get("type", r.type) == Type.MESSAGE]


def reflections_on(space: Space, values: Sequence[Record]) -> list[Record]:
    """A reflection lists its episodes' words one by one, where no phrase would match."""
    episodes = [(value.layer, value.occurred) for value in values if value.type == Type.EPISODE]
    return [
        reflection
        for reflection in space.every(Type.REFLECTION)
        if any(
            layer == reflection.layer and reflection.data.get("since", 0) <= occurred <= reflection.created
            for layer, occurred in episodes
        )
    ]
