"""What each hook event reads and stores, and the answer in the client's shape."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from mcp_server.clients.model import Hooks
from mcp_server.clients.records import CLIENTS
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.hooks.deadline import Late, within
from mcp_server.messages import safe_message
from slots.call import Services
from slots.common.atomic_write import make_private_folder
from slots.errors import ToolError
from slots.memory.capture import auto_save
from slots.memory.capture.save_cues import ASSISTANT
from slots.memory.context import relevance, sources
from slots.memory.context.token_budget import CHARACTERS_PER_TOKEN, Packer, items_of
from slots.store.space import Space

T = TypeVar("T")

ACTOR = "ariel hook"
_SESSION_END = "SessionEnd"
_HEADING = "From Ariel's memory:\n"
_OMITTED = "\n({} more did not fit. Ariel's `dream` tool finds them.)"
_START_BUDGET, _PROMPT_BUDGET = 2000, 600
_READ_SECONDS = 2
# In the background process a write goes on after the answer. In a process of its own it ends with it.
_SHARED_WRITE_SECONDS, _PRIVATE_WRITE_SECONDS = 0.25, 1


def answer(config: Config, services: Services, client: str, event: str, *, private: bool = False) -> dict[str, str]:
    """What the hook prints on stdout and stderr."""
    hooks = CLIENTS[client].hooks if client in CLIENTS else None
    if hooks is None:
        known = ", ".join(name for name, record in CLIENTS.items() if record.hooks)
        return _refusal(f"There are no hooks for {client!a}. Choose one of: {known}.")
    if not config.settings.memory:
        return _refusal(f"Hooks need the memory tools, which {config.source_of('memory')} turns off.")
    fields = json.loads(event)
    name = fields.get("hook_event_name") if isinstance(fields, dict) else None
    if not isinstance(name, str):
        return _refusal("The event has no `hook_event_name`.")
    handler = _Handler(config, services, client, hooks, fields, private)
    context = handler.handle(name)
    output = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
    problems = "\n".join(dict.fromkeys(handler.problems))
    return {"stdout": json.dumps(output) + "\n" if context else "", "stderr": safe_message(problems)}


def answer_privately(flags: Flags, client: str, event: str) -> dict[str, str]:
    try:
        config = load_config(flags)
    except ConfigError as error:
        return _refusal(str(error))
    # Embeddings are a cache, which a server fills.
    with closing(Services(replace(config.options, model=None))) as services:
        return answer(config, services, client, event, private=True)


def _refusal(problem: str) -> dict[str, str]:
    return {"stdout": "", "stderr": safe_message(problem)}


@dataclass
class _Handler:
    config: Config
    services: Services
    client: str
    hooks: Hooks
    fields: dict[str, Any]
    private: bool
    problems: list[str] = field(default_factory=list)

    def handle(self, name: str) -> str:
        """The context for the event, if any."""
        if name == self.hooks.start:
            return self._context(_wake_up, _START_BUDGET)
        if name == self.hooks.prompt:
            return self._at_prompt(self._text("prompt"))
        if name == self.hooks.turn_end:
            reply = self._text(self.hooks.reply_field)
            if reply:
                self._write(partial(self._store_reply, reply))
        elif name in (self.hooks.compaction, "PostCompact", _SESSION_END):
            summary = self._text("compact_summary") or self._text("summary")
            if summary:
                self._write(lambda space: auto_save.save_summary(space, f"{self._session}:summary", summary))
            if name == self.hooks.compaction:
                self._note_compaction()
        else:
            self.problems.append(f"The event {name[:40]!a} is not used. Those are: {', '.join(self.hooks.events)}.")
        return ""

    def _at_prompt(self, prompt: str) -> str:
        if not self.hooks.starts_after_compaction and self._compaction_mark.exists():
            self._compaction_mark.unlink(missing_ok=True)
            context = self._context(partial(_wake_up, prompt=prompt), _START_BUDGET)
        else:
            context = self._context(partial(_for_prompt, prompt=prompt), _PROMPT_BUDGET) if prompt else ""
        if prompt and not self.problems:
            self._write(partial(self._capture, "new_message", prompt, "user"))
        return context

    def _note_compaction(self) -> None:
        """For a client that takes no context until the next prompt. `auto` comes even when nothing is compacted."""
        if not self.hooks.starts_after_compaction and self.fields.get("trigger") != "auto":
            try:
                make_private_folder(self._compaction_mark.parent)
                self._compaction_mark.touch()
            except OSError as error:
                self.problems.append(f"{self._compaction_mark.parent} cannot be written: {error.strerror}.")

    @property
    def _compaction_mark(self) -> Path:
        return self.config.settings.data_dir / "compacted" / sha256(self._session.encode()).hexdigest()[:32]

    @property
    def _session(self) -> str:
        return f"{self.client}:{self._text('session_id')[:200] or 'session'}"

    def _text(self, name: str) -> str:
        """A field as text that the store can hold."""
        value = self.fields.get(name)
        return value.replace("\0", " ").encode(errors="replace").decode().strip() if isinstance(value, str) else ""

    def _capture(self, event: str, text: str, sender: str, space: Space) -> None:
        auto_save.capture_message(space, self.services.rules, event, text, sender, None)
        if self.services.rules.problem:
            self.problems.append(self.services.rules.problem)

    def _store_reply(self, reply: str, space: Space) -> None:
        """The summary is stored at every turn, since a client may be killed, or not wait for its last event."""
        self._capture("on_turn_end", reply, ASSISTANT, space)
        auto_save.save_summary(space, self._session, reply)

    def _context(self, pack: Callable[[Space, int], Packer], budget: int) -> str:
        def fitted(space: Space) -> str:
            most = self.hooks.most_characters
            tokens = min(budget, most // CHARACTERS_PER_TOKEN)
            # Clients written in JavaScript count UTF-16 units, of which an emoji takes two.
            while len((text := _rendered(pack(space, tokens))).encode("utf-16-le")) > 2 * most:
                tokens = tokens * 3 // 4
            return text

        return self._in_store(fitted, _READ_SECONDS, "The store was not read", writes=False) or ""

    def _write(self, work: Callable[[Space], object]) -> None:
        if self.config.settings.read_only:
            return
        if self.private:
            self._in_store(work, _PRIVATE_WRITE_SECONDS, "Nothing was saved: the store was not free", writes=True)
        else:
            self._in_store(work, _SHARED_WRITE_SECONDS, "Saving goes on: the store was not free", writes=True)

    def _in_store(self, work: Callable[[Space], T], seconds: float, complaint: str, *, writes: bool) -> T | None:
        def run() -> T:
            owner = self.config.settings.user_id or DEFAULT_OWNER
            with store.transaction(owner, ACTOR, writes, self.services.clock) as transaction:
                return work(transaction.space("user"))

        try:
            store = self.services.store  # this imports the engine, which is no part of the wait
            return within(seconds, complaint, run)
        except (Late, ToolError) as error:
            self.problems.append(str(error))
            return None


def _wake_up(space: Space, budget: int, prompt: str = "") -> Packer:
    if not prompt:
        return sources.pack_wake_up(space, budget)[0]
    for_prompt = min(_PROMPT_BUDGET, budget // 2)
    packer, _ = sources.pack_wake_up(space, budget - for_prompt)
    packer.room += for_prompt * CHARACTERS_PER_TOKEN
    return _pack_for_prompt(space, packer, prompt)


def _for_prompt(space: Space, budget: int, prompt: str) -> Packer:
    return _pack_for_prompt(space, Packer(budget), prompt)


def _pack_for_prompt(space: Space, packer: Packer, prompt: str) -> Packer:
    packer.pack("reminders", items_of(sources.disclosures(space, prompt)))
    packer.pack("relevant", relevance.bearing_on(space.in_layer(None), prompt))
    return packer


def _rendered(packer: Packer) -> str:
    if not packer.markdown and not packer.omitted:
        return ""
    return _HEADING + packer.markdown + (_OMITTED.format(packer.omitted) if packer.omitted else "")
