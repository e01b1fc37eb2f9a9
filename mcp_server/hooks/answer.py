"""What each hook event reads and stores, and the answer in the client's shape."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mcp_server.clients.model import Hooks
from mcp_server.clients.records import CLIENTS
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.hooks import contexts, session
from mcp_server.hooks.contexts import Occasion
from mcp_server.hooks.deadline import Late, within
from mcp_server.hooks.session import Session
from mcp_server.masking.known import OWN_TEXT, RESULT
from mcp_server.masking.watch import watch_of
from mcp_server.messages import safe_message
from mcp_server.projects import project_for
from slots.call import Services
from slots.common import credentials
from slots.errors import ToolError
from slots.memory.capture.auto_save import ASSISTANT, LONGEST_MESSAGE, LONGEST_REQUEST, is_watched, may_repeat
from slots.memory.capture.requests import requests_in
from slots.memory.capture.screening import screen, shortened
from slots.memory.capture.secrecy import Keep, judge
from slots.memory.capture.spool import Entry, Retraction
from slots.memory.context.framing import framed
from slots.memory.context.sources import HOOK_SOURCE
from slots.store import hook_notes
from slots.store.model import Project
from slots.store.space import Space

if TYPE_CHECKING:
    from mcp_server.masking.masks import Masks

T = TypeVar("T")

_OTHER_EVENTS = ("PostCompact", "SessionEnd")
"""They are answered for every client, though not installed for all."""
_NOT_SUMMARISED = "Only requests are saved while stored secrets cannot be read, since they could not be masked."
_READ_SECONDS, _CHECK_SECONDS, _KEYCHAIN_SECONDS = 2, 1, 3
# In the background process a write goes on after the answer. In a process of its own it ends with it.
_SHARED_WRITE_SECONDS, _PRIVATE_WRITE_SECONDS = 0.25, 1


def events_of(hooks: Hooks) -> list[str]:
    """Every event that is answered."""
    return list(dict.fromkeys([*hooks.events, *_OTHER_EVENTS]))


def answer(
    config: Config, services: Services, client: str, event: str, event_id: str, *, private: bool = False
) -> dict[str, str]:
    """What the hook prints on stdout and stderr. An event that comes again with its `event_id` is saved once."""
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
    if name not in events_of(hooks):
        return _refusal(f"The event {name[:40]!a} is not used. Those are: {', '.join(hooks.events)}.")
    watch = watch_of(config.settings.data_dir)
    try:
        masks = watch.current(_KEYCHAIN_SECONDS)
    except TimeoutError:
        return _refusal("The keychain does not answer, so nothing was saved or recalled. Unlock or restart it.")
    handler = _Handler(config, services, client, hooks, fields, event_id, private, masks, can_mask=not watch.problem)
    if not handler.can_mask:
        handler.problems.append(_NOT_SUMMARISED)
    context = handler.handle(name)
    if masks:
        context = masks.text(context, RESULT)
    output = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
    problems = "\n".join(dict.fromkeys(handler.problems))
    return {"stdout": json.dumps(output) + "\n" if context else "", "stderr": safe_message(problems)}


def answer_privately(flags: Flags, client: str, event: str, event_id: str) -> dict[str, str]:
    try:
        config = load_config(flags)
    except ConfigError as error:
        return _refusal(str(error))
    # Embeddings are a cache, which a server fills.
    with closing(Services(replace(config.options, model=None))) as services:
        return answer(config, services, client, event, event_id, private=True)


def _refusal(problem: str) -> dict[str, str]:
    return {"stdout": "", "stderr": safe_message(problem)}


@dataclass
class _Handler:
    config: Config
    services: Services
    client: str
    hooks: Hooks
    fields: dict[str, Any]
    event_id: str
    private: bool
    masks: "Masks | None"
    can_mask: bool
    problems: list[str] = field(default_factory=list)
    state: Session = field(default_factory=Session)
    _kept_state: Session = field(default_factory=Session)

    def handle(self, name: str) -> str:
        """The context for the event, if any."""
        self.state = session.load(self._state_path)
        self._kept_state = deepcopy(self.state)
        if self.state.started is None:
            self.state.started = time.time()
            # A session that goes on and is not known, such as a fork, may have been told anything.
            self.state.holds_secret = self._text("source") not in ("", "startup", "clear")
        context = ""
        if name == self.hooks.start:
            context = self._at_start(self._text("source"))
        elif name == self.hooks.prompt:
            context = self._at_prompt(self._text("prompt"))
        elif name == self.hooks.turn_end:
            self._at_turn_end(self._text(self.hooks.reply_field))
        else:
            self._save_from_model(self._text("compact_summary") or self._text("summary"), session=self._own_sessions[1])
            # Without a start to follow, `auto` comes even when nothing is compacted.
            if name == self.hooks.compaction and self.fields.get("trigger") != "auto":
                self.state.awaits_start = not self.hooks.starts_after_compaction
        self._keep_state()
        return context

    def _at_start(self, source: str) -> str:
        if source not in ("compact", "clear"):
            self.state.project = None  # the client has started, and with it the server, in this folder
            session.remove_old(self.config.settings.data_dir)
        if source in ("startup", "clear"):
            self.state.started = time.time()
            self.state.holds_secret = self.state.awaits_password = self.state.was_told = False
        if source != "resume":
            self.state.given = []
        self.state.awaits_start = False
        self._save(None)
        own_sessions = {"compact": self._own_sessions, "resume": ()}.get(source)
        return self._context(Occasion(is_start=True, own_sessions=own_sessions, notes=self._guidance))

    def _at_prompt(self, prompt: str) -> str:
        screened = screen(prompt, from_person=True)
        has_stored_secret = self._without_secrets(screened.text) != screened.text
        notes = [contexts.NOT_STORED] if screened.is_refused else []
        turn_before = self.state.prompted
        if screened.text or screened.is_confidential:
            self.state.prompted = self.services.clock()
        credential_count = credentials.mask(screened.text, also_unclear=True)[1] + has_stored_secret
        self.state.holds_secret |= screened.is_confidential or credential_count > 0
        asked = [] if self.config.settings.read_only else requests_in(screened.text)
        masked = [self._masked(request) for request in asked]
        keep = self._judge(screened.text, from_person=True, requests=masked)
        requests = [] if keep is Keep.NOTHING else [shortened(request, LONGEST_REQUEST) for request in masked]
        if asked and not requests:
            notes.append(contexts.LEFT_TO_AGENT)
        elif masked != asked:
            notes.append(contexts.MASKED)
        if self.state.holds_secret and not self.state.was_told:
            self.state.was_told = True
            if not screened.is_refused and not self.config.settings.read_only:
                notes.append(contexts.NO_SUMMARY)
        self.state.awaits_confirmation |= bool(asked)
        self._keep_state()
        entry = self._entry(screened.text, event="new_message", sender="user", requests=requests, keep=keep)
        if screened.may_point_back and turn_before is not None and not self.config.settings.read_only:
            entry = replace(self._empty_entry(), retraction=Retraction(turn_before, list(self._own_sessions)))
            notes.append(contexts.RETRACTED)
        is_waiting = self._save(entry)
        if is_waiting and requests:
            notes.append(contexts.WILL_BE_SAVED)
            requests = []
        occasion = Occasion(prompt=self._storable(screened.query), requests=requests, notes=notes)
        if self.state.awaits_start:
            self.state.awaits_start, self.state.given = False, []
            occasion = replace(occasion, is_start=True, own_sessions=self._own_sessions, notes=self._guidance + notes)
        return self._context(occasion)

    def _at_turn_end(self, reply: str) -> None:
        """The summary is stored at every turn, since a client may be killed, or not wait for its last event."""
        fields = {"event": "on_turn_end", "sender": ASSISTANT, "session": self._own_sessions[0]}
        self._save_from_model(reply, is_confirmation=self.state.awaits_confirmation, **fields)
        self.state.awaits_confirmation = False

    def _save_from_model(self, said: str, *, is_confirmation: bool = False, **fields: Any) -> None:
        text = screen(said, from_person=False).text
        keep = self._judge(text, from_person=False) if text else Keep.ALL
        entry = None
        if not self.state.holds_secret and not is_confirmation:
            entry = self._entry(text, known_since=self.state.started, keep=keep, **fields)
        if text:
            entry = replace(entry or self._empty_entry(), outdates=list(self._own_sessions))
        self._save(entry)

    def _judge(self, text: str, *, from_person: bool, requests: Sequence[str] = ()) -> Keep:
        keep = judge(self.state, text, from_person=from_person, requests=requests)
        self._keep_state()
        return keep

    @property
    def _guidance(self) -> list[str]:
        return [] if self.config.settings.read_only else [contexts.GUIDANCE]

    @property
    def _owner(self) -> str:
        return self.config.settings.user_id or DEFAULT_OWNER

    @property
    def _own_sessions(self) -> tuple[str, str]:
        """The keys of the session's last reply, and of the client's summary of it."""
        key = f"{self.client}:{self._text('session_id')[:200] or 'session'}"
        return key, f"{key}:summary"

    @property
    def _folder(self) -> Path:
        return self.config.environment.cwd / self._text("cwd")

    @property
    def _project(self) -> Project:
        state = self.state
        if state.project is None:
            state.folder = str(self._folder)
        folder = Path(state.folder)
        if state.project is None or (state.folder and folder.is_dir()):  # it may have joined another project since
            state.project = project_for(self.config.settings, folder, home=self.config.environment.home)
        return state.project

    @cached_property
    def _state_path(self) -> Path:
        """Events that name no session count as one for each folder."""
        settings = self.config.settings
        name = self._text("session_id") or str(self._folder)
        return session.session_path(settings.data_dir, self._owner, settings.project or "", self.client, name)

    def _keep_state(self) -> None:
        if self.state == self._kept_state:
            return
        try:
            session.save(self._state_path, self.state)
            self._kept_state = deepcopy(self.state)
        except OSError as error:
            self.problems.append(f"{self._state_path.parent} cannot be written: {error.strerror}.")

    def _text(self, name: str) -> str:
        """A field as text that the store can hold."""
        value = self.fields.get(name)
        return value.replace("\0", " ").encode(errors="replace").decode().strip() if isinstance(value, str) else ""

    def _entry(self, said: str, **fields: Any) -> Entry | None:
        if not said or self.config.settings.read_only or fields["keep"] is Keep.NOTHING:
            return None
        entry = Entry(self.event_id, time.time(), self._project, self._storable(said), **fields)
        if not self.can_mask:
            entry = replace(entry, text=" ".join(entry.requests), keep=Keep.REQUESTS)
        return self._checked(entry, said) if entry.text else None

    def _empty_entry(self) -> Entry:
        return Entry(self.event_id, time.time(), self._project, "")

    def _checked(self, entry: Entry, said: str) -> Entry | None:
        """Without what nobody wants, or repeats a private or erased value. Saving checks again, so late is no loss."""

        def check(space: Space) -> Entry | None:
            if entry.known_since is not None and hook_notes.has_secret_since(space.transaction, entry.known_since):
                return None
            # A mask can hide a part of such a value, and leave the rest.
            if credentials.MASK in entry.text and not may_repeat(space, shortened(said, LONGEST_MESSAGE)):
                return None
            is_wanted = entry.is_summary or is_watched(space, self.services.rules, entry.message)
            if is_wanted and may_repeat(space, entry.text):
                return entry
            requests = [request for request in entry.requests if not space.withheld.holds_secret(request)]
            if not requests:
                return None
            return replace(entry, text=" ".join(requests), requests=requests)

        with suppress(Late, ToolError):
            return self._read(check, _CHECK_SECONDS)
        return entry

    def _save(self, entry: Entry | None) -> bool:
        """Save what earlier hooks have left, and then the entry. True if the entry still waits in the spool."""
        if self.config.settings.read_only:
            return False
        spool, path = self.services.spool, None
        seconds = _PRIVATE_WRITE_SECONDS if self.private else _SHARED_WRITE_SECONDS
        try:
            if entry:
                path = spool.add(self._owner, entry)
            complaint = "Saving is put off: the store was not free"
            self.problems += within(seconds, complaint, partial(spool.drain, self._owner))
        except (Late, ToolError) as error:
            self.problems.append(str(error))
        except OSError as error:
            self.problems.append(f"Nothing was saved: {spool.folder} cannot be written: {error.strerror}.")
        if self.services.rules.problem:
            self.problems.append(self.services.rules.problem)
        return path is not None and path.exists()

    def _context(self, occasion: Occasion) -> str:
        occasion = replace(occasion, given=frozenset(self.state.given))
        read = partial(contexts.context_for, occasion=occasion, most_characters=self.hooks.most_characters)
        try:
            context = self._read(read, _READ_SECONDS)
        except (Late, ToolError) as error:
            self.problems.append(str(error))
            return framed("", occasion.notes)
        if self._text("session_id"):
            self.state.given = list(dict.fromkeys([*self.state.given, *context.given]))
        return context.text

    def _read(self, work: Callable[[Space], T], seconds: float) -> T:
        def run() -> T:
            with store.transaction(self._owner, HOOK_SOURCE, False, clock, project=project) as transaction:
                return work(transaction.space("user"))

        store = self.services.store  # this imports the engine, which is no part of the wait
        project, clock = self._project, self.services.clock
        return within(seconds, "The store was not read", run)

    def _storable(self, text: str, longest: int = LONGEST_MESSAGE) -> str:
        return shortened(self._masked(text), longest)

    def _masked(self, text: str) -> str:
        return credentials.mask(self._without_secrets(text), also_unclear=True)[0]

    def _without_secrets(self, text: str) -> str:
        return self.masks.text(text, OWN_TEXT, credentials.MASK) if self.masks else text
