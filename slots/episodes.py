"""Slot `episodes`: dated accounts of what happened."""

from slots.call import Context
from slots.declare import READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory.periods import iso_time
from slots.memory.views import by_id, listing, view
from slots.parameters import Count, Id, Layer, Positive, Result, Share, Text
from slots.store.model import Type


@tool("write", effect=WRITE)
def memory_episode_save(
    ctx: Context,
    summary: Text,
    weight: Share = 0.5,
    tags: list[Text] | None = None,
    occurred_at: str = "",
    layer: Layer = "user",
) -> Result:
    """Record something that happened. occurred_at: ISO date or time, default now.

    `weight` is its importance, 0 to 1. A time without a zone is UTC.
    """
    space = ctx.space(layer)
    occurred = iso_time(occurred_at) if occurred_at.strip() else space.now
    if occurred is None:
        raise ArgumentError("`occurred_at` must be an ISO date or time, such as 2025-03-14 or 2025-03-14T09:30Z.")
    episode = space.add(Type.EPISODE, body=summary, importance=weight, tags=tags or [], occurred=occurred)
    return {"episode_id": episode.id}


@tool("insight", effect=READ)
def memory_episode_recall(ctx: Context, tag: str = "", limit: Positive = 10, layer: Layer = "user") -> Result:
    """Get the newest episodes, optionally those with an exact tag."""
    return listing("episodes", [view(episode) for episode in ctx.space(layer).find(Type.EPISODE, tag=tag, limit=limit)])


@tool("insight", effect=READ)
def memory_episode_list(ctx: Context, limit: Positive = 10, offset: Count = 0, layer: Layer = "user") -> Result:
    """Page through all episodes, newest first."""
    episodes = ctx.space(layer).find(Type.EPISODE, limit=limit, offset=offset)
    return listing("episodes", [view(episode) for episode in episodes])


@tool("insight", effect=READ)
def memory_episode_get(ctx: Context, episode_id: Id, layer: Layer = "user") -> Result:
    """Get one episode in full by id."""
    episode = by_id(ctx.space(layer), Type.EPISODE, episode_id, "memory_episode_list shows the ids")
    return {"episode_id": episode.id, **view(episode)}
