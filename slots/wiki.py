"""Slot `wiki`: Markdown pages and the links between them."""

from collections import Counter
from typing import Annotated, Literal

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory.context.sources import matching_items
from slots.memory.context.token_budget import Packer
from slots.memory.periods import DAY
from slots.memory.records.pages import PageType, find_page, mentioned, mentioning, save_page, snippet, type_meant
from slots.memory.views import listing, paged, view
from slots.parameters import Count, Default, Layer, Positive, Result, Text, need
from slots.store.model import Link, Order, Type

LinkType = Literal["follows", "revises", "review_of"]
_PERSPECTIVES = {
    "practical": "decision_log",
    "epistemic": "learning_journal",
    "psychological": "emotional_context",
    "social": "relationships",
    "temporal": "retrospective",
    "metacognitive": "principle_log",
}
_SUMMARY_BUDGET = 2000
_STALE_DAYS = 30
_TOP_PAGES = 10


@tool("wiki", effect=WRITE)
def wiki_add(
    ctx: Context,
    title: Text,
    content: Text,
    wiki_type: Annotated[PageType | None, Default("concept")] = None,
    tags: list[Text] | None = None,
    layer: Layer = "user",
) -> Result:
    """Create a Markdown page, or replace the one with that title and type. [[Title]] links pages.

    Use it to write or edit a document. Without `tags`, a replaced page keeps its own. Without `wiki_type`, the
    page of that title is meant, whatever its type.
    """
    space = ctx.space(layer)
    fields = {} if tags is None else {"tags": tags}
    page = save_page(space, title, content, wiki_type or type_meant(space, title), **fields)
    status = "created" if page.created == ctx.now else "updated"
    return {"status": status, "id": page.id, "title": page.title, "path": page.key}


@tool("wiki", effect=READ)
def wiki_search(ctx: Context, query: Text, limit: Positive = 10, layer: Layer = "user") -> Result:
    """Search pages by title, text and tags; returns paths and snippets."""
    found = ctx.space(layer).search(query, limit, (Type.PAGE,))
    rows = [view(page) | {"snippet": snippet(page, query)} for page in found.records]
    return listing("results", rows) | {"method": found.method}


@tool("wiki", effect=READ)
def wiki_list(ctx: Context, wiki_type: str = "", limit: Positive = 20, layer: Layer = "user") -> Result:
    """List pages without bodies, last changed first."""
    pages = ctx.space(layer).find(Type.PAGE, kind=wiki_type or None, order=Order.CHANGED, limit=limit)
    return listing("pages", [view(page) for page in pages])


@tool("wiki", effect=READ)
def wiki_read(ctx: Context, path: Text, layer: Layer = "user") -> Result:
    """Read a whole page by path or title, with its linked facts.

    A fact is linked when its value holds [[Title]], or the page holds [[its key]].
    """
    space = ctx.space(layer)
    page = find_page(space, path)
    facts = {fact.id: view(fact) for fact in (*mentioned(space, Type.FACT, page), *mentioning(space, Type.FACT, page))}
    return view(page) | {"content": page.body, "related_facts": list(facts.values()), "related_count": len(facts)}


@tool("wiki", effect=DESTRUCTIVE)
def wiki_delete(ctx: Context, title: Text, layer: Layer = "user") -> Result:
    """Move a page to the bin by title or path.

    `forget` with scope `undo` and the returned `archived_ids` brings it back.
    """
    space = ctx.space(layer)
    page = space.remove(find_page(space, title))
    return {"status": "deleted", "title": page.title, "archived_ids": [page.id]}


@tool("wiki", effect=READ)
def wiki_summarize(
    ctx: Context,
    perspective: Literal["practical", "epistemic", "psychological", "social", "temporal", "metacognitive"],
    query: str = "",
    limit: Positive = 10,
    layer: Annotated[Layer | None, Default("agent")] = None,
) -> Result:
    """Digest the pages of one type: practical reads decision logs, epistemic learning journals, psychological
    emotions, social relationships, temporal retrospectives, metacognitive principles.

    With `layer` omitted it reads the agent's pages, or the user's if the agent has none of that type.
    """
    page_type = _PERSPECTIVES[perspective]
    if layer is None:
        agent_has_some = ctx.space("agent").count(Type.PAGE, kind=page_type)
        layer = "agent" if agent_has_some else "user"
    space = ctx.space(layer)
    packer = Packer(space, _SUMMARY_BUDGET)
    if query.strip():
        pages = space.search(query, limit, (Type.PAGE,), kind=page_type).records
    else:
        pages = space.find(Type.PAGE, kind=page_type, order=Order.CHANGED, limit=limit)
    packer.pack(page_type, matching_items(pages, query, packer.room))
    rows = [view(item.record) for block in packer.blocks for item in block.items]
    read = {"perspective": perspective, "layer": layer, "wiki_type": page_type}
    return read | listing("pages", rows) | {"digest": packer.markdown} | packer.report()


@tool(
    "wiki",
    effect={"list": READ, "add": WRITE},
    takes={"list": "from_path? limit? offset?", "add": "from_path to_path link_type?"},
)
def wiki_link(
    ctx: Context,
    action: Literal["list", "add"] = "list",
    from_path: str | None = None,
    to_path: str | None = None,
    link_type: LinkType = "follows",
    layer: Layer = "user",
    limit: Positive | None = None,
    offset: Count = 0,
) -> Result:
    """Link two pages, or list the links of from_path.

    Without a path, `list` shows the links between all pages.
    """
    space = ctx.space(layer)
    if action == "list":
        name = from_path or to_path
        around = [find_page(space, name).id] if name else None
        limit = limit or ctx.options.max_limit
        links = space.links.find(around, between=Type.PAGE, limit=limit + 1, offset=offset)
        result = listing("links", [_link_view(link, around) for link in links[:limit]])
        if len(links) > limit:
            result["next_offset"] = offset + limit
        return result
    need(from_path=from_path, to_path=to_path)
    origin = find_page(space, from_path or "")
    target = find_page(space, to_path or "")
    if origin.id == target.id:
        raise ArgumentError("`from_path` and `to_path` are the same page. Name two.")
    link_id, created = space.links.add(origin, target, link_type)
    return {"status": "created" if created else "exists", "link_id": link_id}


@tool("wiki", effect=READ)
def wiki_reflect(ctx: Context, limit: Positive = 50, layer: Layer = "user") -> Result:
    """Survey the wiki: counts by type, top pages, stale pages.

    The top pages are those that most others link to. `limit` bounds the lists, not the counts.
    """
    space = ctx.space(layer)
    pages = space.find(Type.PAGE, order=Order.CHANGED)
    incoming = Counter(link.target.id for link in space.links.find(between=Type.PAGE))
    top = sorted(pages, key=lambda page: (-page.importance, -incoming[page.id]))[: min(limit, _TOP_PAGES)]
    stale = [page for page in reversed(pages) if page.updated <= space.now - _STALE_DAYS * DAY]
    return {
        "totals": {"pages": len(pages), "links": incoming.total(), "stale": len(stale)},
        "by_type": dict(Counter(page.kind for page in pages).most_common()),
        "top": [view(page) | {"incoming_links": incoming[page.id]} for page in top],
        "stale_30d": [view(page) for page in stale[:limit]],
    }


@tool("wiki", effect=READ)
def wiki_query(
    ctx: Context,
    path: Text,
    depth: Count = 2,
    link_type: LinkType | None = None,
    direction: Literal["out", "in", "both"] = "out",
    layer: Layer = "user",
    limit: Positive | None = None,
    offset: Count = 0,
) -> Result:
    """Walk links from a page; lists the pages reached, with distance."""
    space = ctx.space(layer)
    start = find_page(space, path)
    reached: dict[int, Result] = {}
    frontier = [start.id]
    distance = 1
    while frontier and distance <= depth:
        links = space.links.find(frontier, direction, relation=link_type, between=Type.PAGE)
        ends = {end.id: end for link in links for end in (link.origin, link.target)}
        frontier = [page_id for page_id in ends if page_id not in reached and page_id != start.id]
        reached |= {page_id: view(ends[page_id]) | {"distance": distance} for page_id in frontier}
        distance += 1
    nodes, more = paged(list(reached.values()), limit, offset)
    return {"start": start.key, "depth": depth, "nodes": nodes, **more}


def _link_view(link: Link, around: list[int] | None) -> Result:
    ends = {"from_path": link.origin.key, "to_path": link.target.key, "link_type": link.relation}
    if around:
        ends["direction"] = "out" if link.origin.id in around else "in"
    return {"link_id": link.id, **ends, "created_at": link.created}
