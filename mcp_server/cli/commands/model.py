"""`ariel model`: fetch the embedding model, see its state, and embed ahead of time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cyclopts import App

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.config import Config, load_config
from mcp_server.flags import Flags
from mcp_server.reports.memory.store_access import opened
from mcp_server.wording import counted
from slots.search.embedding.model import Model, ModelError
from slots.search.ranking import HYBRID, WORDS

if TYPE_CHECKING:
    from slots.search.embedding.embedder import Embedder
    from slots.store.index.vector_sync import Embedding
    from tiers import Card

_SWITCHED_OFF = "The setting `semantic` is off. Remove it, or set ARIEL_SEMANTIC=1."

command = App(
    name="model",
    help="""Fetch and check the embedding model, with which search also goes by meaning.

Example: ariel model pull""",
)


@command.command
@takes(*FILES)
def pull(*, force: Switch = False, json: AsJson = False, flags: Flags) -> None:
    """Download the model that ARIEL_MODEL names, unless a sound copy is there. Running servers start to use it.

    Example: ariel model pull

    Parameters
    ----------
    force
        Download it again.
    """
    from slots.search.embedding import download as hub

    config = load_config(flags)
    model = _model_of(config)
    download = model.on_hub and (force or _problem_with(model) is not None)
    if download:
        with terminal.progress(f"Downloading {model.name}") as progress:
            hub.pull(model, progress)
    elif not model.on_hub:
        model.load()
    if not config.settings.semantic:
        terminal.warn(_SWITCHED_OFF)
    done = f"Downloaded {model.name} to {model.folder}." if download else f"{model.name} is ready."
    next_step = "Servers embed tools and memories in the background; `ariel model embed` does it now."
    terminal.print_result({**_identity(model), "downloaded": download}, json, f"{done}\n{next_step}")


@command.command
@takes(*FILES, "memory")
def status(*, json: AsJson = False, flags: Flags) -> None:
    """Say whether search uses the model, or why not, and how much is waiting to be embedded.

    Example: ariel model status --json
    """
    config = load_config(flags)
    model = _model_of(config)
    try:
        embedder = _usable(config)
    except ModelError as error:
        state = {**_identity(model), "method": WORDS, "problem": str(error), "waiting": None}
        terminal.print_result(state, json, f"Search goes by words alone. {error}")
        return
    from slots.search.tools.vectors import ToolVectors

    tools = len(ToolVectors(embedder, config.settings.data_dir).missing(_cards(flags)))
    with _embedding(config, embedder) as embedding:
        records = sum(map(len, embedding.backlogs().values())) if embedding else 0
    state = {**_identity(model), "method": HYBRID, "problem": None, "waiting": {"tools": tools, "records": records}}
    backlog = "Everything is embedded."
    if tools or records:
        backlog = f"Waiting to be embedded: {_amounts(tools, records)}. `ariel model embed` does it now."
    summary = f"Search goes by words and meaning, with {model.name} in {model.folder}."
    terminal.print_result(state, json, f"{summary}\n{backlog}")


@command.command
@takes(*FILES, "memory")
def embed(*, json: AsJson = False, flags: Flags) -> None:
    """Embed every tool and memory that is waiting. Servers may keep running, and an interrupted run resumes.

    Example: ariel model embed
    """
    config = load_config(flags)
    embedder = _usable(config)
    from slots.search.tools.vectors import ToolVectors

    cards = _cards(flags)
    with terminal.progress("Embedding tools") as progress:
        tools = ToolVectors(embedder, config.settings.data_dir).embed_all(cards, progress)
    with _embedding(config, embedder) as embedding, terminal.progress("Embedding memories") as progress:
        records = embedding.embed_all(progress) if embedding else 0
    terminal.print_result({"tools": tools, "records": records}, json, f"Embedded {_amounts(tools, records)}.")


def _model_of(config: Config) -> Model:
    return Model.of(config.settings.model, config.settings.data_dir)


def _usable(config: Config) -> "Embedder":
    if not config.settings.semantic:
        raise ModelError(_SWITCHED_OFF)
    return _model_of(config).load()


def _problem_with(model: Model) -> str | None:
    try:
        model.load()
    except ModelError as error:
        return str(error)
    return None


def _cards(flags: Flags) -> list["Card"]:
    from mcp_server.cli.loading import known_gateway

    return list(known_gateway(flags).inventory.catalog.cards.values())


@contextmanager
def _embedding(config: Config, embedder: "Embedder") -> Iterator["Embedding | None"]:
    """None where there is no memory: looking must not create a store."""
    from slots.store.engines.sqlite import FILE_NAME
    from slots.store.index.vector_sync import Embedding

    options = config.options
    if not config.settings.memory or not (options.database_url or (options.data_dir / FILE_NAME).exists()):
        yield None
        return
    with opened(config) as store:
        yield Embedding(store, embedder)


def _identity(model: Model) -> dict[str, Any]:
    return {"model": model.name, "folder": str(model.folder)}


def _amounts(tools: int, records: int) -> str:
    return f"{counted(tools, 'tool')} and {counted(records, 'record')}"
